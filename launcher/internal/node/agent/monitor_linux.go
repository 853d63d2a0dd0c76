package agent

import (
	"github.com/golaunch/golaunch/launcher/internal/base/exit"
	"github.com/golaunch/golaunch/launcher/internal/node/observer"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

func (t *attempt) startMonitoring() *exit.Error {
	waiting := func(int) string { return "" }
	if t.pmi != nil {
		waiting = t.pmi.Waiting
	}
	var err error
	t.monitor, err = observer.New(observer.Config{Monitoring: t.plan.Monitoring, Locales: t.plan.Locales, Env: t.env, Send: t.link.Send, Waiting: waiting})
	if err != nil {
		return exit.Errorf(exit.Broken, "%v", err)
	}
	return nil
}

// handleMonitor lets the latest attempt answer, also once it is over.
func (a *agent) handleMonitor(m wire.Monitor) {
	if a.monitor == nil {
		a.monitor, _ = observer.New(observer.Config{Send: a.link.Send}) // only a terminal can fail
	}
	a.monitor.Handle(m)
}
