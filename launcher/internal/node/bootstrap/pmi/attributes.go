package pmi

import (
	"fmt"
	"slices"

	"github.com/golaunch/golaunch/launcher/internal/wire/store"
)

// nodeAttributes is PMI-2's store for one node, in which a reader may wait.
type nodeAttributes struct {
	values  store.Pairs
	running int // the node's locales that have not exited
	waiters []attributeWaiter
}

type attributeWaiter struct {
	locale int
	key    string
	answer func(value string, found bool)
}

const maxWaitersPerLocale = 64

func (a *nodeAttributes) put(_ int, key, value string) (stored bool) {
	if !a.values.Put(key, value) {
		return false
	}
	a.waiters = slices.DeleteFunc(a.waiters, func(w attributeWaiter) bool {
		if w.key == key {
			w.answer(value, true)
		}
		return w.key == key
	})
	return true
}

func (a *nodeAttributes) get(locale int, key string, wait bool, answer func(value string, found bool)) error {
	if value, found := a.values.Get(key); found || !wait {
		answer(value, found)
		return nil
	}
	if len(a.waiters) >= maxWaitersPerLocale*max(a.running, 1) {
		return fmt.Errorf("more than %d requests for each locale wait for node attributes", maxWaitersPerLocale)
	}
	a.waiters = append(a.waiters, attributeWaiter{locale, key, answer})
	a.failIfAllWait()
	return nil
}

func (a *nodeAttributes) exit(locale int) {
	a.running--
	a.waiters = slices.DeleteFunc(a.waiters, func(w attributeWaiter) bool { return w.locale == locale })
	a.failIfAllWait()
}

// failIfAllWait ends the waiting once nobody is left who could put a value.
func (a *nodeAttributes) failIfAllWait() {
	if len(a.waiters) == 0 || len(a.waiters) < a.running {
		return
	}
	waiting := map[int]bool{}
	for _, w := range a.waiters {
		waiting[w.locale] = true
	}
	if len(waiting) >= a.running {
		for _, w := range a.waiters {
			w.answer("", false)
		}
		a.waiters = nil
	}
}

func (a *nodeAttributes) isAwaitedBy(locale int) bool {
	return slices.ContainsFunc(a.waiters, func(w attributeWaiter) bool { return w.locale == locale })
}
