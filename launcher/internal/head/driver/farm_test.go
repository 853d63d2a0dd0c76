//go:build linux

package driver

import (
	"bytes"
	"encoding/json"
	"os"
	"sync/atomic"
	"testing"

	"github.com/golaunch/golaunch/launcher/internal/head/transport"
	"github.com/golaunch/golaunch/launcher/internal/plan/spec"
	"github.com/golaunch/golaunch/launcher/internal/wire"
	"github.com/golaunch/golaunch/topology"
)

// taskCluster is a transport whose agents are goroutines, and whose tasks end at once.
type taskCluster struct {
	cluster
	started atomic.Int64
}

func (c *taskCluster) Start(arrive func(transport.Arrival)) error {
	return c.connect(arrive, func(_ int, conn *wire.Conn) {
		for {
			run, message, err := conn.Receive()
			switch m := message.(type) {
			case *wire.Ping:
				conn.Ping()
			case *wire.Prepare:
				conn.Send(&wire.Ready{Topology: c.topology})
			case *wire.Start:
				c.started.Add(1)
				conn.SendAbout(run, &wire.Exited{Locale: m.Locales[0].ID}, &wire.Quiet{}, &wire.Done{})
			}
			if err != nil {
				return
			}
		}
	})
}

// runFarm runs tasks on nodes of 128 cores, and returns the log.
func runFarm(t testing.TB, nodes, tasks int) (log string) {
	node, _, err := topology.Load("pack:2 core:64")
	if err != nil {
		t.Fatal(err)
	}
	saved, _ := json.Marshal(node)
	c := &taskCluster{cluster: cluster{nodes: nodes, topology: string(saved)}}
	dir := t.TempDir()
	farm := &spec.Farm{List: dir + "/list", Log: dir + "/log", TaskLocales: 1}
	if err := os.WriteFile(farm.List, bytes.Repeat([]byte("true\n"), tasks), 0o666); err != nil {
		t.Fatal(err)
	}
	if err := launch(t, c, nodes, "core", farm); err != nil || c.started.Load() != int64(tasks) {
		t.Fatalf("%v, with %d tasks started", err, c.started.Load())
	}
	return farm.Log
}

func TestEveryTaskOfALargeFarmIsLoggedOnce(t *testing.T) {
	const tasks = 5000
	text, _ := os.ReadFile(runFarm(t, 20, tasks))
	logged := map[int]bool{}
	for line := range bytes.Lines(text) {
		var entry struct{ Task int }
		if err := json.Unmarshal(line, &entry); err != nil || logged[entry.Task] {
			t.Fatalf("%s: %v", line, err)
		}
		logged[entry.Task] = true
	}
	if len(logged) != tasks {
		t.Errorf("%d tasks are logged", len(logged))
	}
}

// BenchmarkFarm times a whole farm with its log. The figure includes the start-up
// and the simulated agents' own share.
func BenchmarkFarm(b *testing.B) {
	const nodes, tasks = 1000, 500_000
	for b.Loop() {
		runFarm(b, nodes, tasks)
	}
	b.ReportMetric(float64(b.N*tasks)/b.Elapsed().Seconds(), "tasks/s")
}
