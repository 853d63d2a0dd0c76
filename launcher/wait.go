package launcher

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/golaunch/golaunch/launcher/internal/base/exit"
	"github.com/golaunch/golaunch/launcher/internal/head/driver"
)

// runInTurn runs a launch that must first wait for some of a Slurm job's nodes.
// Until then it has no agents, and so no driver to take its signals.
func runInTurn(ctx context.Context, config driver.Config) error {
	defer config.Nodes.Close()
	err := awaitNodes(ctx, config)
	if err == nil {
		var d *driver.Driver
		if d, err = driver.Start(config); err == nil {
			return d.Run(ctx)
		}
	}
	config.Log.Conclude(err)
	return err
}

func awaitNodes(ctx context.Context, config driver.Config) error {
	signals := make(chan os.Signal, 1)
	if config.OwnsProcess {
		signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
		if !signal.Ignored(syscall.SIGHUP) { // as under nohup
			signal.Notify(signals, syscall.SIGHUP)
		}
		defer signal.Stop(signals)
	}
	turn := make(chan error, 1)
	go func() { turn <- config.Nodes.AwaitNodes() }()
	select {
	case err := <-turn:
		return err
	case received := <-signals:
		return exit.Interrupted(received.(syscall.Signal))
	case <-ctx.Done():
		return exit.Cancelled(context.Cause(ctx))
	}
}
