// Package driver runs a job's state machine against the world. One goroutine
// feeds it events and carries out its effects, and never waits: planning, files,
// output and the network all have goroutines of their own.
package driver

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/base/exit"
	"github.com/golaunch/golaunch/launcher/internal/base/joblog"
	"github.com/golaunch/golaunch/launcher/internal/head/monitor"
	"github.com/golaunch/golaunch/launcher/internal/head/output"
	"github.com/golaunch/golaunch/launcher/internal/head/supervise"
	"github.com/golaunch/golaunch/launcher/internal/head/transport"
	"github.com/golaunch/golaunch/launcher/internal/plan/site"
	"github.com/golaunch/golaunch/launcher/internal/plan/spec"
	"github.com/golaunch/golaunch/launcher/internal/wire"
	"github.com/golaunch/golaunch/launcher/internal/wire/link"
)

// Config describes one run.
type Config struct {
	Nodes    *spec.Nodes // for a dry run, they are only surveyed
	Reach    func(*site.Site) (transport.Transport, error)
	Settings *spec.Settings
	Output   output.Options // less what only the plan can tell
	Stdin    io.Reader      // nil is empty
	Log      *joblog.Log

	KeepGoing              bool
	TimeLimit, HangTimeout time.Duration

	// OwnsProcess says that the process's signals are meant for the job.
	OwnsProcess bool
}

// Driver is a run in progress.
type Driver struct {
	Config
	transport transport.Transport
	traits    transport.Traits
	pulse     link.Pulse
	job       *supervise.Job

	events chan func() supervise.Event
	over   chan struct{} // closed when events is no longer read
	timers timers

	links    []*link.Link // by node; nil until it has connected
	spec     *spec.Spec   // nil until the job is planned
	flushing bool         // so a plan would come too late
	output   atomic.Pointer[output.Output]
	stdin    *wire.Window
	signals  signalState
	monitor  *monitor.Job

	hostsMerged      bool // so the launch must start over
	hurryTransport   context.CancelFunc
	cancelInspection context.CancelFunc // nil unless one has begun
}

// Start starts the agents. Run must follow.
func Start(config Config) (*Driver, error) {
	first, err := config.Reach(config.Nodes.Site)
	if err != nil {
		return nil, err
	}
	traits := first.Traits()
	d := &Driver{
		Config: config, transport: first, traits: traits, pulse: link.NewPulse(config.Settings.NodeTimeout, !traits.OnThisMachine),
		events: make(chan func() supervise.Event, 64), over: make(chan struct{}), stdin: wire.NewWindow(wire.StdinWindow),
	}
	monitored := config.Settings.Monitoring
	if config.Nodes.DryRun {
		monitored = new(spec.Monitoring)
	}
	d.monitor = monitor.NewJob(monitored, config.Stdin, config.Log)
	if err := d.startAgents(); err != nil {
		d.monitor.Close()
		return nil, err
	}
	return d, nil
}

func (d *Driver) startAgents() error {
	d.links, d.flushing, d.hostsMerged = make([]*link.Link, len(d.Nodes.Hosts)), false, false
	d.job = supervise.New(supervise.Config{
		Hosts: d.Nodes.Hosts, HostsKnown: d.Nodes.HostsKnown, Transport: d.traits.Name,
		UnderScheduler: d.traits.UnderScheduler, PlanEarly: d.canPlanEarly(),
		KeepGoing: d.KeepGoing, MaxRestarts: d.Settings.Variables.MaxRestarts,
		Grace: d.Settings.Grace, TimeLimit: d.TimeLimit, HangTimeout: d.HangTimeout,
		NodeTimeout: d.Settings.NodeTimeout, SilentTicks: d.pulse.SilentTicks,
	})
	if err := d.transport.Start(d.arrived); err != nil {
		return exit.Errorf(exit.Broken, "%v", err)
	}
	return nil
}

// canPlanEarly reports whether the plan can be made while the agent starts. With
// output files it is not, so that a mistyped program does not empty an earlier run's.
func (d *Driver) canPlanEarly() bool {
	return !d.Nodes.NeedAgents() && !d.Settings.NeedsAnswers() && d.Output.Dir == "" && d.Output.TraceFile == ""
}

// Run returns when nothing of the job is left, with the cause of its end, which it
// has logged. The end of the context ends the job.
func (d *Driver) Run(ctx context.Context) error {
	defer d.stdin.Add(wire.StdinWindow) // wakes its sender, to see that the job is over
	defer close(d.over)
	defer d.monitor.Close()
	d.step(supervise.Begin{})
	if d.OwnsProcess {
		defer d.catchSignals()()
	}
	for {
		d.loop(ctx)
		if cause := d.job.Outcome().Cause; cause != nil || !d.hostsMerged {
			return cause
		}
		var err error
		if d.transport, err = d.Reach(d.Nodes.Site); err == nil {
			err = d.startAgents()
		}
		if err != nil {
			d.Log.Conclude(err)
			return err
		}
		d.step(supervise.Begin{})
	}
}

func (d *Driver) loop(ctx context.Context) {
	ticker := time.NewTicker(d.pulse.Interval)
	defer ticker.Stop()
	for cancelled := ctx.Done(); !d.job.Finished(); {
		select {
		case event := <-d.events:
			d.step(event())
		case err := <-d.outputFailures():
			d.step(supervise.OutputFailed{Err: err})
		case <-d.timers.due():
			d.step(supervise.TimerFired{Timer: d.timers.takeEarliest()})
		case <-ticker.C:
			d.step(d.tick())
		case <-cancelled:
			cancelled = nil
			d.step(supervise.Cancelled{Err: context.Cause(ctx)})
		}
	}
}

// post hands an event to the loop.
func (d *Driver) post(event supervise.Event) { d.onLoop(func() supervise.Event { return event }) }

// onLoop has the loop run a function that may touch the driver, and returns an
// event or nil.
func (d *Driver) onLoop(f func() supervise.Event) {
	select {
	case d.events <- f:
	case <-d.over:
	}
}

func (d *Driver) step(event supervise.Event) {
	for _, effect := range d.job.Step(event) {
		d.apply(effect)
	}
}

func (d *Driver) apply(effect supervise.Effect) {
	switch e := effect.(type) {
	case supervise.Prepare:
		d.links[e.Node].SendLater(func() wire.Message { return d.Settings.Prepare(d.Nodes, e.Node) })
	case supervise.Plan:
		go d.plan(e.Answers)
	case supervise.Start:
		d.startAttempt(e)
	case supervise.Send:
		frames := wire.Encode(e.Messages...)
		for _, node := range e.Nodes {
			d.links[node].SendFrames(frames)
		}
	case supervise.SetTimer:
		d.timers.set(e.Timer, e.After)
	case supervise.StopLauncher:
		d.stopLauncher()
	case supervise.MeasureSilence:
		go d.post(supervise.SilenceMeasured{For: d.output.Load().Silence()})
	case supervise.Inspect:
		d.inspect()
	case supervise.Warn:
		d.Log.Warn(e.Text)
	case supervise.Report:
		d.monitor.ReportFailure(e.Locale, e.Text)
	case supervise.EndAttempt:
		d.output.Load().EndAttempt()
	case supervise.FlushStreams:
		d.flushStreams()
	case supervise.FlushMessages:
		d.flushMessages()
	case supervise.CloseTransport:
		d.closeTransport(e.Clean)
	case supervise.HurryTransport:
		d.hurryTransport()
	}
}

func (d *Driver) closeTransport(clean bool) {
	var ctx context.Context
	ctx, d.hurryTransport = context.WithCancel(context.Background())
	go func() {
		d.transport.Close(ctx, clean)
		d.post(supervise.TransportClosed{})
	}()
}
