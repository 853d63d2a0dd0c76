package comm

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
	"github.com/golaunch/golaunch/runtime/internal/comm/shm"
	"github.com/golaunch/golaunch/runtime/internal/comm/ucx"
)

// card is what a locale tells the others when it joins.
type card struct {
	node   []byte // the same for locales that can share memory
	secret []byte // locale 0's is the job's
	early  []byte // not empty if it joins during Init
	// Each address is empty if its network did not start, and trouble says why.
	shmAddress, ucxAddress, trouble []byte
}

func (c *card) fields() []*[]byte {
	return []*[]byte{&c.node, &c.secret, &c.early, &c.shmAddress, &c.ucxAddress, &c.trouble}
}

func (c *card) encode() (encoded []byte) {
	for _, field := range c.fields() {
		encoded = appendField(encoded, *field)
	}
	return encoded
}

func decodeCard(encoded []byte) (c card) {
	for _, field := range c.fields() {
		*field, encoded = cutField(encoded)
	}
	return c
}

// join takes one barrier if it is early, so that a locale that has entered it may
// exit and holds nobody up.
func (s *Session) join() (err error) {
	announce := sync.OnceFunc(func() { close(s.announced) })
	defer announce()
	self := fabric.Member{ID: s.ID}
	if s.Locales == 1 {
		s.near, s.tree = []int{0}, newTree(0, []int{0})
		return s.endpoint.start(self, false)
	}
	if s.launcher, err = dialLauncher(s.Config); err != nil {
		return err
	}
	own, between := s.listen()
	cards, err := s.launcher.swapCards(own, announce)
	if err == nil {
		self.Secret = fabric.Secret(cards[0].secret)
		s.route(cards, between)
		err = s.endpoint.start(self, s.Crowded)
	}
	for _, network := range s.started {
		if err != nil || !slices.Contains(s.endpoint.networks, network) {
			network.Close()
		}
	}
	anyIsEarly := slices.ContainsFunc(cards, func(c card) bool { return len(c.early) > 0 })
	if err == nil && slices.Contains(s.endpoint.networks, between) && !anyIsEarly {
		return s.probe()
	}
	return err
}

// listen starts the networks that the job may need.
func (s *Session) listen() (own card, between fabric.Network) {
	var secret fabric.Secret
	_, _ = rand.Read(secret[:]) // it never fails
	own.secret = secret[:]
	if s.joinsEarly {
		own.early = []byte{1}
	}

	place := s.Node + "\x00" + shm.Scope()
	memory, trouble := shm.Listen()
	if trouble == nil {
		s.memory, own.shmAddress, s.started = memory, memory.Address(), append(s.started, memory)
	} else {
		place = string(own.secret) // a node to itself
	}
	node := sha256.Sum256([]byte(place))
	own.node = node[:12]

	if s.SpansNodes {
		network, err := ucx.Open(s.NIC)
		if trouble = cmp.Or(trouble, err); err == nil {
			between, own.ucxAddress, s.started = network, network.Address(), append(s.started, network)
		}
	}
	if trouble != nil {
		own.trouble = []byte(trouble.Error())
	}
	return own, between
}

// route chooses each peer's network. All locales see the same cards, so all
// agree on whether the collectives must go through the launcher.
func (s *Session) route(cards []card, between fabric.Network) {
	nodeNumbers, nodes := map[string]int{}, make([]int, len(cards))
	addresses := make([][]byte, len(cards))
	for id, c := range cards {
		if _, seen := nodeNumbers[string(c.node)]; !seen {
			nodeNumbers[string(c.node)] = len(nodeNumbers)
		}
		nodes[id], addresses[id] = nodeNumbers[string(c.node)], c.ucxAddress
		if bytes.Equal(c.node, cards[s.ID].node) {
			s.near, addresses[id] = append(s.near, id), c.shmAddress
		}
	}
	e := s.endpoint
	if len(s.near) > 1 {
		e.networks = append(e.networks, s.memory)
	}
	if len(s.near) < s.Locales {
		if s.unreachable = whyUnreachable(cards); s.unreachable == nil {
			e.networks = append(e.networks, between)
		}
	}
	if s.unreachable == nil {
		s.tree = newTree(s.ID, nodes)
		e.neighbours = s.tree.neighbours()
		s.wantsBoard = len(s.near) == s.Locales && s.Locales <= mostAtBoard
	}
	e.connect = func(id int) (fabric.Link, bool) {
		if s.IsNear(id) {
			return s.memory.Connect(id, addresses[id]), false
		}
		return between.Connect(id, addresses[id]), true
	}
}

func whyUnreachable(cards []card) error {
	if !slices.ContainsFunc(cards, func(c card) bool { return len(c.ucxAddress) == 0 }) {
		return nil
	}
	if id := slices.IndexFunc(cards, func(c card) bool { return len(c.trouble) > 0 }); id >= 0 {
		return fmt.Errorf("locale %d cannot reach other nodes: %s", id, cards[id].trouble)
	}
	return errors.New("the job's locales are on one node, but cannot share memory: give them one user, host name and network namespace")
}

// IsNear reports whether a locale shares memory with this one. The job must be joined.
func (s *Session) IsNear(id int) bool {
	_, found := slices.BinarySearch(s.near, id)
	return found
}

// Near lists the locales that share memory with this one, itself included, in
// order. The job must be joined.
func (s *Session) Near() []int { return s.near }
