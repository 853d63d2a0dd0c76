package driver

import (
	"context"
	"slices"

	"github.com/golaunch/golaunch/launcher/internal/head/supervise"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

func (d *Driver) beginMonitoring() wire.Monitoring {
	links := slices.Clone(d.links)
	return d.monitor.Begin(func(node int, messages ...wire.Message) { links[node].Send(messages...) })
}

// inspect prints an inspection, unless a signal ends the job first.
func (d *Driver) inspect() {
	ctx, cancel := context.WithCancel(context.Background())
	d.cancelInspection = cancel
	go func() {
		d.monitor.PrintInspection(ctx)
		d.post(supervise.Inspected{})
	}()
}

// summarize runs off the loop, when only stderr is still open. Supervision can
// then change the exit code, but no longer report why.
func (d *Driver) summarize(code int) {
	if err := d.monitor.Summarize(code); err != nil {
		d.Log.Error("output is lost: " + err.Error())
		d.post(supervise.OutputFailed{Err: err})
	}
}
