package agent

import (
	"github.com/golaunch/golaunch/launcher/internal/exit"
	"github.com/golaunch/golaunch/launcher/internal/watch"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

func (t *attempt) startWatching() *exit.Error {
	waiting := func(int) string { return "" }
	if t.pmi != nil {
		waiting = t.pmi.Waiting
	}
	var err error
	t.watch, err = watch.NewNode(watch.NodeConfig{Watch: t.plan.Watch, Locales: t.plan.Locales, Env: t.env, Send: t.link.Send, Waiting: waiting})
	if err != nil {
		return exit.Errorf(exit.Broken, "%v", err)
	}
	return nil
}

// handleWatch lets the latest attempt answer, also once it is over.
func (a *agent) handleWatch(m wire.Watch) {
	if a.watch == nil {
		a.watch, _ = watch.NewNode(watch.NodeConfig{Send: a.link.Send}) // only a terminal can fail
	}
	a.watch.Handle(m)
}
