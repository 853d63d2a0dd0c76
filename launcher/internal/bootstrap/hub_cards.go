package bootstrap

import (
	"iter"
	"maps"
	"slices"

	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// cardIndex is the hub's copy of each locale's latest card.
type cardIndex struct {
	cards    map[int]*indexedCard
	bytes    int
	awaiting map[int][]int // by locale, the nodes that asked before it published
	stale    map[int]bool  // replaced since nodes were last told
}

type indexedCard struct {
	data        string
	sent        bool
	sentToEvery bool
}

func (h *Hub) storeCards(node int, cards []wire.Card) (deliveries []Delivery) {
	for _, card := range cards {
		if !h.isLocale(card.Locale) || h.nodeOf[card.Locale] != node {
			continue
		}
		if !h.cards.put(card) {
			return h.refuse(node)
		}
		if nodes := h.cards.awaiting[card.Locale]; nodes != nil {
			delete(h.cards.awaiting, card.Locale)
			deliveries = append(deliveries, h.cards.deliver(card.Locale, nodes))
		}
	}
	return deliveries
}

func (h *Hub) fetch(node, locale int) []Delivery {
	switch {
	case !h.isLocale(locale):
	case h.cards.cards[locale] != nil:
		return []Delivery{h.cards.deliver(locale, []int{node})}
	case h.exited[locale]:
		h.noteAbsent(locale)
	default:
		h.cards.init()
		h.cards.awaiting[locale] = append(h.cards.awaiting[locale], node)
	}
	return nil
}

func (x *cardIndex) init() {
	if x.cards == nil {
		x.cards, x.awaiting, x.stale = map[int]*indexedCard{}, map[int][]int{}, map[int]bool{}
	}
}

func (x *cardIndex) put(card wire.Card) (stored bool) {
	x.init()
	growth := len(card.Data)
	if old := x.cards[card.Locale]; old != nil {
		growth -= len(old.data)
		if old.sent {
			x.stale[card.Locale] = true
		}
	}
	if x.bytes+growth > StoreLimit {
		return false
	}
	x.bytes += growth
	x.cards[card.Locale] = &indexedCard{data: card.Data}
	return true
}

func (x *cardIndex) isAwaited(locale int) bool { return x.awaiting[locale] != nil }

func (x *cardIndex) deliver(locale int, nodes []int) Delivery {
	card := x.cards[locale]
	card.sent = true
	return Delivery{nodes, []wire.Message{&wire.Cards{Cards: []wire.Card{{Locale: locale, Data: card.data}}}}}
}

// takeStale returns the message that makes nodes forget replaced cards, or nil.
func (x *cardIndex) takeStale() *wire.Stale {
	if len(x.stale) == 0 {
		return nil
	}
	defer clear(x.stale)
	return &wire.Stale{Locales: slices.Sorted(maps.Keys(x.stale))}
}

// collect returns the locales' cards, less those that every node has.
func (x *cardIndex) collect(locales iter.Seq[int], forEveryNode bool) []wire.Message {
	var cards []wire.Card
	for locale := range locales {
		if card := x.cards[locale]; card != nil && !card.sentToEvery {
			card.sent, card.sentToEvery = true, forEveryNode
			cards = append(cards, wire.Card{Locale: locale, Data: card.data})
		}
	}
	return inMessages(cards,
		func(card wire.Card) int { return len(card.Data) },
		func(some []wire.Card) wire.Message { return &wire.Cards{Cards: some} })
}
