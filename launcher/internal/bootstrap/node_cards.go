package bootstrap

import (
	"fmt"
	"slices"

	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// cardCache holds the cards that a node's locales may read, and their requests
// for those that have not come.
type cardCache struct {
	known    map[int]string
	bytes    int // of the node's own cards
	requests map[int][]cardRequest
	pending  int
	exited   map[int]bool // the node's locales that left without a card
}

type cardRequest struct {
	locale int
	answer func(card string, found bool)
}

// maxCardRequests is how many requests may wait at once on a node.
const maxCardRequests = 1 << 20

func (c *cardCache) init() {
	if c.known == nil {
		c.known, c.requests, c.exited = map[int]string{}, map[int][]cardRequest{}, map[int]bool{}
	}
}

func (c *cardCache) store(owner int, card string) {
	c.init()
	c.known[owner] = card
	c.answer(owner, card, true)
}

func (c *cardCache) answer(owner int, card string, found bool) {
	requests := c.requests[owner]
	delete(c.requests, owner)
	c.pending -= len(requests)
	for _, request := range requests {
		request.answer(card, found)
	}
}

func (c *cardCache) awaitedBy(locale int) (owner int, found bool) {
	for owner, requests := range c.requests {
		if slices.ContainsFunc(requests, func(r cardRequest) bool { return r.locale == locale }) {
			return owner, true
		}
	}
	return 0, false
}

// Publish sets or replaces a locale's card, which may differ for its own node
// and for others. Past StoreLimit it fails the job instead.
func (n *Node) Publish(locale int, forThisNode, forOthers string) (stored bool) {
	growth := len(forThisNode) - len(n.cards.known[locale])
	if n.cards.bytes+growth > StoreLimit {
		n.reportOverflow(locale)
		return false
	}
	n.cards.bytes += growth
	if !n.isWholeJob() {
		n.send(&wire.Cards{Cards: []wire.Card{{Locale: locale, Data: forOthers}}})
	}
	n.cards.store(locale, forThisNode)
	return true
}

// Card returns an owner's card, if this node has it now.
func (n *Node) Card(owner int) (card string, found bool) {
	card, found = n.cards.known[owner]
	return card, found
}

// Fetch answers a locale with an owner's latest card, once it has published one.
// If the owner exits first, the card is not found or the hub names an absentee.
func (n *Node) Fetch(locale, owner int, answer func(card string, found bool)) error {
	n.cards.init()
	card, known := n.cards.known[owner]
	switch {
	case owner < 0 || owner >= n.jobSize || n.cards.exited[owner] && !known:
		answer("", false)
		return nil
	case known && n.Runs(owner):
		answer(card, true)
		return nil
	case n.cards.pending >= maxCardRequests:
		return fmt.Errorf("more than %d requests for values wait at once", maxCardRequests)
	}
	if !n.Runs(owner) && n.cards.requests[owner] == nil {
		n.send(&wire.Fetch{Locale: owner})
	}
	n.cards.requests[owner] = append(n.cards.requests[owner], cardRequest{locale, answer})
	n.cards.pending++
	return nil
}

func (n *Node) exitCard(locale int) {
	n.cards.init()
	n.cards.exited[locale] = true
	n.cards.answer(locale, "", false)
}
