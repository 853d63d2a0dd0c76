// Package hub is the launcher's part of a run's key-value store and its fences.
// It has no I/O. The nodes' part, and the rules, are in package bootstrap.
package hub

import (
	"slices"

	"github.com/golaunch/golaunch/launcher/internal/wire"
	"github.com/golaunch/golaunch/launcher/internal/wire/store"
)

// Delivery is messages for the caller to send, in order, to each of some nodes.
// Neither slice may be changed.
type Delivery struct {
	Nodes    []int
	Messages []wire.Message
}

// Hub is the launcher's part, for one attempt of a job.
type Hub struct {
	nodeOf    []int
	usedNodes []int // those with locales

	unsent   store.Pairs // the pairs put since the last fence of all locales
	postings postingIndex
	overflow bool // something was dropped, so no fence may end

	fences   map[wire.FenceKey]*openFence
	releases int

	exited   []bool
	anyExit  bool
	absentee int
}

type openFence struct {
	wire.Fence
	inside  map[int]bool
	collect bool
}

const nobody = -1

// New returns the hub of a job, given the node of each locale.
func New(nodeOf []int, nodes int) *Hub {
	h := &Hub{nodeOf: nodeOf, exited: make([]bool, len(nodeOf)), absentee: nobody, fences: map[wire.FenceKey]*openFence{}}
	used := make([]bool, nodes)
	for _, node := range nodeOf {
		used[node] = true
	}
	for node := range nodes {
		if used[node] {
			h.usedNodes = append(h.usedNodes, node)
		}
	}
	return h
}

// Handle takes a node's message. It ignores one that no sound agent would send.
func (h *Hub) Handle(node int, m wire.Bootstrap) []Delivery {
	switch m := m.(type) {
	case *wire.Pairs:
		for _, pair := range m.Pairs {
			if !h.unsent.Put(pair.Key, pair.Value) {
				return h.refuse(node)
			}
		}
	case *wire.Postings:
		return h.storePostings(node, m.Postings)
	case *wire.Fetch:
		return h.fetch(node, m.Locale)
	case *wire.Arrive:
		return h.arrive(node, m)
	}
	return nil
}

func (h *Hub) refuse(node int) []Delivery {
	h.overflow = true
	return []Delivery{{[]int{node}, []wire.Message{&wire.StoreFull{}}}}
}

func (h *Hub) isLocale(id int) bool { return id >= 0 && id < len(h.nodeOf) }

func (h *Hub) arrive(node int, m *wire.Arrive) []Delivery {
	if !m.Fence.WellFormed(len(h.nodeOf)) || len(m.Locales) == 0 {
		return nil
	}
	key := m.Fence.Key()
	fence, wasOpen := h.fences[key]
	if !wasOpen {
		fence = &openFence{Fence: m.Fence, inside: map[int]bool{}}
		h.fences[key] = fence
	}
	if m.Fence.PMIx != fence.PMIx {
		return []Delivery{{[]int{node}, []wire.Message{&wire.Mismatch{Locale: m.Locales[0]}}}}
	}
	fence.collect = fence.collect || m.Collect
	for _, locale := range m.Locales {
		if h.isLocale(locale) && h.nodeOf[locale] == node && fence.Includes(locale) {
			fence.inside[locale] = true
		}
	}
	if len(fence.inside) == fence.Size(len(h.nodeOf)) && !h.overflow {
		delete(h.fences, key)
		return h.release(fence)
	}
	if !wasOpen && h.anyExit {
		for member := range fence.Locales(len(h.nodeOf)) {
			h.checkPresent(fence, member)
		}
	}
	return nil
}

func (h *Hub) release(fence *openFence) []Delivery {
	nodes := h.nodesOf(fence.Fence)
	if !fence.NeedsHub(len(nodes) == 1) {
		return nil
	}
	var deliveries []Delivery
	if stale := h.postings.takeStale(); stale != nil {
		deliveries = append(deliveries, Delivery{h.usedNodes, []wire.Message{stale}})
	}
	var messages []wire.Message
	if fence.SpansJob() {
		messages = h.unsent.Drain()
	}
	if fence.collect {
		messages = append(messages, h.postings.collect(fence.Locales(len(h.nodeOf)), len(nodes) == len(h.usedNodes))...)
	}
	h.releases++
	return append(deliveries, Delivery{nodes, append(messages, &wire.Release{Fence: fence.Fence, Serial: h.releases})})
}

func (h *Hub) nodesOf(f wire.Fence) []int {
	if f.SpansJob() {
		return h.usedNodes
	}
	nodes := make([]int, len(f.Members))
	for i, member := range f.Members {
		nodes[i] = h.nodeOf[member]
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// Exit notes that a locale will enter no further fence. Call it after Handle
// has had all that the node sent before the exit.
func (h *Hub) Exit(locale int) {
	h.exited[locale], h.anyExit = true, true
	for _, fence := range h.fences {
		if fence.Includes(locale) {
			h.checkPresent(fence, locale)
		}
	}
	if h.postings.isAwaited(locale) {
		h.noteAbsent(locale)
	}
}

func (h *Hub) checkPresent(fence *openFence, member int) {
	if h.exited[member] && !fence.inside[member] {
		h.noteAbsent(member)
	}
}

func (h *Hub) noteAbsent(locale int) {
	if h.absentee == nobody {
		h.absentee = locale
	}
}

// Absentee returns an exited locale that others wait for, and always will.
func (h *Hub) Absentee() (locale int, found bool) { return max(h.absentee, 0), h.absentee != nobody }
