package match

import "github.com/golaunch/golaunch/runtime/internal/comm/fabric"

const (
	// MaxPending is how much a peer holds for a sender before that must wait.
	MaxPending = 64 << 20
	// leastCost bounds the number of tiny messages too.
	leastCost = 64
	// creditBatch is how much a receiver reports at a time, unless a sender waits.
	creditBatch = 1 << 20
)

// credit bounds the messages that wait for their receive. A sender that has run
// out makes an offer, and goes on when the peer has received more, or when the
// peer waits for that very tag: otherwise one full tag would block all others.
type credit struct {
	pending int        // sent to the peer, and not known to be received
	starved operations // sends that wait

	unreported int // received from the peer
	offers     map[key]offerCount
}

type offerCount struct {
	made    int
	granted bool // one of them
}

func cost(header fabric.Header) int { return max(header.Size, leastCost) }

func negotiation(kind uint32, k key) fabric.Header {
	return fabric.Header{Kind: kind, Tag: k.tag, Check: k.kind}
}

func (e *Endpoint) sendOnCredit(op *operation) {
	p := op.peer
	if p.pending >= MaxPending {
		p.starved.push(op)
		e.tell(p, negotiation(kindOffer, keyOf(op.header)), nil)
		return
	}
	p.pending += cost(op.header)
	e.enqueue(op)
}

// admit lets a starved send go.
func (e *Endpoint) admit(op *operation) {
	op.unlist()
	op.peer.pending += cost(op.header)
	e.enqueue(op)
	e.withdraw(op)
}

func (e *Endpoint) withdraw(op *operation) {
	e.tell(op.peer, negotiation(kindWithdraw, keyOf(op.header)), nil)
}

func (e *Endpoint) takeCredit(p *peer, bytes int) {
	p.pending -= bytes
	for p.pending < MaxPending && p.starved.first != nil {
		e.admit(p.starved.first)
	}
}

func (e *Endpoint) giveCredit(p *peer, bytes int) {
	if p.unreported += bytes; p.unreported >= creditBatch || len(p.offers) > 0 {
		e.reportCredit(p)
	}
}

func (e *Endpoint) reportCredit(p *peer) {
	if p.unreported > 0 {
		e.tell(p, fabric.Header{Kind: kindCredit, Tag: p.unreported}, nil)
		p.unreported = 0
	}
}

func (e *Endpoint) negotiate(p *peer, kind uint32, k key) {
	count := p.offers[k]
	switch kind {
	case kindGrant:
		if op := p.starved.find(k); op != nil {
			e.admit(op)
		}
		return
	case kindOffer:
		count.made++
	case kindWithdraw:
		count = offerCount{made: count.made - 1}
	}
	if count.made == 0 {
		delete(p.offers, k)
		return
	}
	if p.offers == nil {
		p.offers = map[key]offerCount{}
	}
	p.offers[k] = count
	e.giveCredit(p, 0)
	e.grant(p, k)
}

// grant lets one offer go ahead if a receive waits for it. The withdrawal that
// follows its message brings the next one's turn.
func (e *Endpoint) grant(p *peer, k key) {
	if count := p.offers[k]; count.made > 0 && !count.granted && (p.posted.find(k) != nil || e.fromAnyone.find(k) != nil) {
		p.offers[k] = offerCount{made: count.made, granted: true}
		e.tell(p, negotiation(kindGrant, k), nil)
	}
}
