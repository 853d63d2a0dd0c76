package comm

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/golaunch/golaunch/runtime/internal/comm/collective"
	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
	"github.com/golaunch/golaunch/runtime/internal/comm/match"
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
		encoded = fabric.AppendField(encoded, *field)
	}
	return encoded
}

func decodeCard(encoded []byte) (c card) {
	for _, field := range c.fields() {
		*field, encoded = fabric.CutField(encoded)
	}
	return c
}

// join takes one barrier if it is early, so that a locale that has entered it may
// exit and holds nobody up.
func (j *job) join() (err error) {
	announce := sync.OnceFunc(func() { close(j.announced) })
	defer announce()
	if j.InProcess != nil {
		return j.joinInProcess()
	}
	wiring := match.Wiring{Crowded: j.Crowded, Publish: j.notice.publish}
	j.route = collective.Route{Nodes: []int{0}, Memory: nodeMemory{j}, Crowded: j.Crowded}
	if j.Locales == 1 {
		return j.start(wiring)
	}
	if j.launcher, err = dialLauncher(j.Config, j.closed); err != nil {
		return err
	}
	j.route.Relay = j.launcher
	own, between := j.listen()
	cards, err := j.launcher.swapCards(own, announce)
	if err == nil {
		j.wire(&wiring, cards, between)
		err = j.start(wiring)
	}
	for _, network := range j.started {
		if err != nil || !slices.Contains(wiring.Networks, network) {
			network.Close()
		}
	}
	anyIsEarly := slices.ContainsFunc(cards, func(c card) bool { return len(c.early) > 0 })
	if err == nil && slices.Contains(wiring.Networks, between) && !anyIsEarly {
		return j.probe()
	}
	return err
}

func (j *job) joinInProcess() error {
	given := j.InProcess
	j.route = collective.Route{Nodes: given.Nodes, Memory: given.Memory, Crowded: true}
	return j.start(match.Wiring{
		Networks: []fabric.Network{given.Network}, SharesProcess: true,
		Connect: func(id int) (fabric.Link, bool) { return given.Network.Connect(id, nil), !j.world.IsNear(id) },
	})
}

func (j *job) start(wiring match.Wiring) error {
	j.world.connect(j.route)
	return j.endpoint.Start(wiring)
}

// listen starts the networks that the job may need.
func (j *job) listen() (own card, between fabric.Network) {
	var secret fabric.Secret
	_, _ = rand.Read(secret[:]) // it never fails
	own.secret = secret[:]
	if j.joinsEarly {
		own.early = []byte{1}
	}

	place := j.Node + "\x00" + shm.Scope()
	memory, trouble := shm.Listen()
	if trouble == nil {
		j.memory, own.shmAddress, j.started = memory, memory.Address(), append(j.started, memory)
	} else {
		place = string(own.secret) // a node to itself
	}
	node := sha256.Sum256([]byte(place))
	own.node = node[:12]

	if j.SpansNodes {
		network, err := ucx.Open(j.NIC)
		if trouble = cmp.Or(trouble, err); err == nil {
			between, own.ucxAddress, j.started = network, network.Address(), append(j.started, network)
		}
	}
	if trouble != nil {
		own.trouble = []byte(trouble.Error())
	}
	return own, between
}

// wire chooses each peer's network. All locales see the same cards, so all agree
// on whether the collectives must go through the launcher.
func (j *job) wire(wiring *match.Wiring, cards []card, between fabric.Network) {
	nodeNumbers, nodes := map[string]int{}, make([]int, len(cards))
	addresses, near := make([][]byte, len(cards)), 0
	for id, c := range cards {
		if _, seen := nodeNumbers[string(c.node)]; !seen {
			nodeNumbers[string(c.node)] = len(nodeNumbers)
		}
		nodes[id], addresses[id] = nodeNumbers[string(c.node)], c.ucxAddress
		if slices.Equal(c.node, cards[j.ID].node) {
			near, addresses[id] = near+1, c.shmAddress
		}
	}
	j.route.Nodes, wiring.Secret = nodes, fabric.Secret(cards[0].secret)
	if near > 1 {
		wiring.Networks = append(wiring.Networks, j.memory)
	}
	if near < j.Locales {
		if j.route.Unreachable = whyUnreachable(cards); j.route.Unreachable == nil {
			wiring.Networks = append(wiring.Networks, between)
		}
	}
	wiring.Connect = func(id int) (fabric.Link, bool) {
		if nodes[id] == nodes[j.ID] {
			return j.memory.Connect(id, addresses[id]), false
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
