package driver

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/mattn/go-isatty"

	"github.com/golaunch/golaunch/launcher/internal/base/proc"
	"github.com/golaunch/golaunch/launcher/internal/head/output"
	"github.com/golaunch/golaunch/launcher/internal/head/supervise"
	"github.com/golaunch/golaunch/launcher/internal/plan/site"
	"github.com/golaunch/golaunch/launcher/internal/plan/spec"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// plan runs off the loop, since a probe, a file system or other jobs may take any time.
func (d *Driver) plan(answers []*wire.Ready) {
	err := d.Nodes.TakeSurvey(answers)
	if errors.Is(err, site.ErrHostsMerged) {
		d.post(supervise.Planned{OtherHosts: slices.Clone(d.Nodes.Hosts)})
		return
	}
	if err == nil && d.Nodes.DryRun {
		d.post(supervise.Planned{})
		return
	}
	if err == nil {
		err = d.Nodes.AwaitRoom(d.Nodes.Survey, claimants{d})
	}
	var planned *spec.Spec
	if err == nil {
		planned, err = spec.Resolve(d.Settings, d.Nodes)
	}
	if err != nil {
		d.post(supervise.Planned{Err: err})
		return
	}
	options := d.Output
	options.Locales, options.Host, options.Tasks = planned.Plan.Locales, planned.HostOf, d.farm != nil
	options.IsTaken = d.farm.takenFiles()
	out, err := d.monitor.Open(planned.Hosts, planned.Plan, options)
	if err != nil {
		d.post(supervise.Planned{Err: fmt.Errorf("%w; name a place that can be written", err)})
		return
	}
	if d.traits.OnThisMachine {
		proc.ReserveThreads(planned.Plan.Locales)
	}
	d.Log.Flush()
	answer := supervise.Planned{Partitions: planned.Partitions(), Warnings: slices.Concat(planned.Warnings, out.Warnings())}
	d.onLoop(func() {
		if !d.flushing {
			d.adopt(planned, out)
		}
		d.step(answer)
	})
}

func (d *Driver) adopt(planned *spec.Spec, out *output.Output) {
	d.spec, d.output = planned, out
	d.Log.Redirect(out)
	if d.farm != nil {
		d.connectMonitor()
		d.farm.begin()
	}
}

// connectMonitor needs every node to have connected.
func (d *Driver) connectMonitor() {
	links := slices.Clone(d.links.byNode)
	for _, l := range links {
		l.SetWindow(d.window())
	}
	d.monitor.Connect(func(node int, run wire.Run, messages ...wire.Message) { links[node].SendAbout(run, messages...) })
}

// The credit of each output stream, which is what the launcher may have to hold
// of it: in all, and for one node. It is the only room that a late reader can
// count on, since a pipe on the way is widened only after a large transfer.
const totalCredit, minCredit, maxCredit = 16 << 20, 4 << 10, 2 << 20

func (d *Driver) window() int { return min(max(totalCredit/len(d.links.byNode), minCredit), maxCredit) }

func (d *Driver) start(e supervise.Start) {
	if e.Task == nil {
		d.startAttempt(e)
		return
	}
	d.monitor.Begin(e)
	task := d.spec.Task(e.Task, e.Attempt, e.Partitions)
	for place, node := range task.Nodes {
		m := task.Start(place)
		m.Window = d.window()
		d.links.send(node, e.Run, m)
	}
}

func (d *Driver) startAttempt(e supervise.Start) {
	if e.Attempt == 0 {
		d.connectMonitor()
	}
	// Locales have no terminal, so only the launcher can read one.
	inheritStdin := d.traits.SharesStdin && d.Stdin == os.Stdin && !isatty.IsTerminal(uintptr(syscall.Stdin))
	attempt, monitoring, window := d.spec.Attempt(e.Attempt), d.monitor.Begin(e), d.window()
	for node := range d.links.byNode {
		d.links.sendLater(node, func() wire.Frames {
			m := attempt.Start(node)
			m.Last, m.Window, m.InheritStdin, m.Monitoring = e.Last, window, inheritStdin, monitoring
			return wire.Encode(e.Run, m)
		})
	}
	if e.Attempt == 0 && !inheritStdin && !monitoring.Interactive {
		go func(conn *wire.Conn) {
			<-conn.Flushed() // chunks bypass the queue, and must not overtake Start
			d.forwardStdin(wire.NewChunkWriter(conn, wire.Stdin, d.stdin))
		}(d.links.byNode[d.spec.NodeOf[0]].Conn)
	}
}
