package driver

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/mattn/go-isatty"

	"github.com/golaunch/golaunch/launcher/internal/base/proc"
	"github.com/golaunch/golaunch/launcher/internal/head/supervise"
	"github.com/golaunch/golaunch/launcher/internal/plan/site"
	"github.com/golaunch/golaunch/launcher/internal/plan/spec"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// plan runs off the loop, since a probe or a file system may take any time.
func (d *Driver) plan(answers []*wire.Ready) {
	err := d.Nodes.TakeSurvey(answers)
	if merged := errors.Is(err, site.ErrHostsMerged); merged || err == nil && d.Nodes.DryRun {
		d.onLoop(func() supervise.Event {
			d.hostsMerged = merged
			return supervise.Planned{}
		})
		return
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
	options.Locales, options.Host = planned.Plan.Locales, planned.HostOf
	out, err := d.monitor.Open(planned.Hosts, planned.Plan, options)
	if err != nil {
		d.post(supervise.Planned{Err: fmt.Errorf("%w; name a place that can be written", err)})
		return
	}
	if d.traits.OnThisMachine {
		proc.ReserveThreads(planned.Plan.Locales)
	}
	d.Log.Flush()
	d.onLoop(func() supervise.Event {
		if !d.flushing {
			d.spec = planned
			d.output.Store(out)
			d.Log.Redirect(out)
		}
		return supervise.Planned{NodeOf: planned.NodeOf, Warnings: slices.Concat(planned.Warnings, out.Warnings())}
	})
}

// The credit of each output stream, which is what the launcher may have to hold
// of it: in all, and for one node. It is the only room that a late reader can
// count on, since a pipe on the way is widened only after a large transfer.
const totalCredit, minCredit, maxCredit = 16 << 20, 16 << 10, 2 << 20

func (d *Driver) startAttempt(e supervise.Start) {
	window := min(max(totalCredit/len(d.links), minCredit), maxCredit)
	// Locales have no terminal, so only the launcher can read one.
	inheritStdin := d.traits.SharesStdin && d.Stdin == os.Stdin && !isatty.IsTerminal(uintptr(syscall.Stdin))
	attempt, monitoring := d.spec.Attempt(e.Attempt), d.beginMonitoring()
	for node, l := range d.links {
		l.SetWindow(window)
		l.SendLater(func() wire.Message {
			m := attempt.Start(node)
			m.Last, m.Window, m.InheritStdin, m.Monitoring = e.Last, window, inheritStdin, monitoring
			return m
		})
	}
	if e.Attempt == 0 && !inheritStdin && !monitoring.Interactive {
		go func(conn *wire.Conn) {
			<-conn.Flushed() // chunks bypass the queue, and must not overtake Start
			d.forwardStdin(wire.NewChunkWriter(conn, wire.Stdin, d.stdin))
		}(d.links[d.spec.NodeOf[0]].Conn)
	}
}

func (d *Driver) outputFailures() <-chan error {
	if out := d.output.Load(); out != nil {
		return out.Failures()
	}
	return nil
}

func (d *Driver) flushStreams() {
	d.flushing = true
	out := d.output.Load()
	if d.cancelInspection != nil {
		d.cancelInspection()
	}
	go func() {
		if d.monitor.LocalesEnded(); out != nil {
			<-out.CloseStreams()
		}
		d.afterOutputFailures(supervise.StreamsFlushed{})
	}()
}

func (d *Driver) flushMessages() {
	out, outcome := d.output.Load(), d.job.Outcome()
	go func() {
		d.summarize(outcome.Code())
		if d.Log.Flush(); out != nil {
			<-out.CloseMessages()
		}
		d.afterOutputFailures(supervise.MessagesFlushed{})
	}()
}

// afterOutputFailures posts an event that the failure of a last write must precede.
func (d *Driver) afterOutputFailures(event supervise.Event) {
	d.onLoop(func() supervise.Event {
		for len(d.outputFailures()) > 0 {
			d.step(supervise.OutputFailed{Err: <-d.outputFailures()})
		}
		return event
	})
}
