package bootstrap

import (
	"fmt"
	"slices"

	"github.com/golaunch/golaunch/launcher/internal/wire"
	"github.com/golaunch/golaunch/launcher/internal/wire/store"
)

// postingCache holds the postings that a node's locales may read, and their requests
// for those that have not come.
type postingCache struct {
	known    map[int]string
	bytes    int // of the node's own postings
	requests map[int][]postingRequest
	pending  int
	exited   map[int]bool // the node's locales that left without a posting
}

type postingRequest struct {
	locale int
	answer func(posting string, found bool)
}

// maxPostingRequests is how many requests may wait at once on a node.
const maxPostingRequests = 1 << 20

func (c *postingCache) init() {
	if c.known == nil {
		c.known, c.requests, c.exited = map[int]string{}, map[int][]postingRequest{}, map[int]bool{}
	}
}

func (c *postingCache) store(owner int, posting string) {
	c.init()
	c.known[owner] = posting
	c.answer(owner, posting, true)
}

func (c *postingCache) answer(owner int, posting string, found bool) {
	requests := c.requests[owner]
	delete(c.requests, owner)
	c.pending -= len(requests)
	for _, request := range requests {
		request.answer(posting, found)
	}
}

func (c *postingCache) awaitedBy(locale int) (owner int, found bool) {
	for owner, requests := range c.requests {
		if slices.ContainsFunc(requests, func(r postingRequest) bool { return r.locale == locale }) {
			return owner, true
		}
	}
	return 0, false
}

// Publish sets or replaces a locale's posting, which may differ for its own node
// and for others. Past store.Limit it fails the job instead.
func (n *Node) Publish(locale int, forThisNode, forOthers string) (stored bool) {
	growth := len(forThisNode) - len(n.postings.known[locale])
	if n.postings.bytes+growth > store.Limit {
		n.reportOverflow(locale)
		return false
	}
	n.postings.bytes += growth
	if !n.isWholeJob() {
		n.send(&wire.Postings{Postings: []wire.Posting{{Locale: locale, Data: forOthers}}})
	}
	n.postings.store(locale, forThisNode)
	return true
}

// Posting returns an owner's posting, if this node has it now.
func (n *Node) Posting(owner int) (posting string, found bool) {
	posting, found = n.postings.known[owner]
	return posting, found
}

// Fetch answers a locale with an owner's latest posting, once it has published one.
// If the owner exits first, the posting is not found or the hub names an absentee.
func (n *Node) Fetch(locale, owner int, answer func(posting string, found bool)) error {
	n.postings.init()
	posting, known := n.postings.known[owner]
	switch {
	case owner < 0 || owner >= n.jobSize || n.postings.exited[owner] && !known:
		answer("", false)
		return nil
	case known && n.Runs(owner):
		answer(posting, true)
		return nil
	case n.postings.pending >= maxPostingRequests:
		return fmt.Errorf("more than %d requests for values wait at once", maxPostingRequests)
	}
	if !n.Runs(owner) && n.postings.requests[owner] == nil {
		n.send(&wire.Fetch{Locale: owner})
	}
	n.postings.requests[owner] = append(n.postings.requests[owner], postingRequest{locale, answer})
	n.postings.pending++
	return nil
}

func (n *Node) exitPosting(locale int) {
	n.postings.init()
	n.postings.exited[locale] = true
	n.postings.answer(locale, "", false)
}
