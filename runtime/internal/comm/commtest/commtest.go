// Package commtest gives the tests of comm's parts some endpoints on a fabric in memory.
package commtest

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
	"github.com/golaunch/golaunch/runtime/internal/comm/match"
	"github.com/golaunch/golaunch/runtime/internal/comm/memnet"
)

// ErrClosed is what an endpoint's waits end with when the test does.
var ErrClosed = errors.New("closed")

// Rig is an endpoint for each locale.
type Rig struct {
	Fabric    *memnet.Fabric
	Endpoints []*match.Endpoint
}

// Unkind returns faults of every kind.
func Unkind(seed uint64) memnet.Faults {
	return memnet.Faults{Seed: seed, MaxDelay: 100 * time.Microsecond, Choppy: true}
}

// New starts a locale on each of the listed nodes, once prepare has opened its port.
func New(t testing.TB, nodes []int, faults memnet.Faults, prepare func(r *Rig, id int, open func(fabric.Hooks) fabric.Port)) *Rig {
	r := &Rig{Fabric: memnet.New(len(nodes), faults)}
	for id := range nodes {
		e, network := match.New(id, len(nodes)), r.Fabric.Network(id)
		r.Endpoints = append(r.Endpoints, e)
		prepare(r, id, func(hooks fabric.Hooks) fabric.Port { return e.Open(match.WholeJob(len(nodes)), 0, hooks) })
		connect := func(peer int) (fabric.Link, bool) { return network.Connect(peer, nil), nodes[peer] != nodes[id] }
		if err := e.Start(match.Wiring{Networks: []fabric.Network{network}, Connect: connect, SharesProcess: true}); err != nil {
			t.Fatal(err)
		}
	}
	t.Cleanup(func() { r.Each(func(id int) { r.Endpoints[id].Close(ErrClosed) }) })
	return r
}

// Each runs f for all locales at once.
func (r *Rig) Each(f func(id int)) {
	var all sync.WaitGroup
	for id := range r.Endpoints {
		all.Go(func() { f(id) })
	}
	all.Wait()
}

// Until returns once a condition holds.
func Until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never came true: %s", what)
		}
	}
}
