package mps

import (
	"cmp"
	"context"
	"os"
	"syscall"
	"time"

	"github.com/golaunch/golaunch/internal/contract"
)

// siteInterval is how often a daemon that is not the job's child is checked.
const siteInterval = time.Second

// findSiteDaemon returns the daemon that the locales would reach by themselves,
// if there is one that serves this user.
func findSiteDaemon(ctx context.Context, control string) *daemon {
	d := &daemon{control: control, pipes: cmp.Or(os.Getenv(contract.EnvMPSPipes), contract.DefaultMPSPipes)}
	var socket syscall.Stat_t
	if syscall.Stat(d.socket(), &socket) != nil || socket.Uid != 0 && int(socket.Uid) != os.Getuid() {
		return nil
	}
	if _, err := d.ask(ctx, "get_server_list"); err != nil {
		return nil
	}
	return d
}

// watchSiteDaemon reads the kernel's list of sockets, since each question would
// add lines to the site's log. It asks only when the daemon is not listed, which
// is also so from another network namespace.
func (h *helper) watchSiteDaemon() {
	for range time.Tick(siteInterval) {
		if isListening(h.site.socket()) {
			continue
		}
		if _, err := h.site.ask(context.Background(), "get_server_list"); err != nil {
			h.alarm("the site's MPS daemon (%s) in %s has ended: %v", Control, h.site.pipes, err)
			return
		}
	}
}
