package match_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golaunch/golaunch/runtime/internal/comm/commtest"
	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
	"github.com/golaunch/golaunch/runtime/internal/comm/match"
	"github.com/golaunch/golaunch/runtime/internal/comm/memnet"
)

func newPorts(t *testing.T, nodes []int, faults memnet.Faults) (*commtest.Rig, []*match.Port) {
	var ports []*match.Port
	return commtest.New(t, nodes, faults, func(_ *commtest.Rig, _ int, open func(fabric.Hooks) fabric.Port) {
		ports = append(ports, open(fabric.Hooks{}).(*match.Port))
	}), ports
}

func tagged(tag int) fabric.Header { return fabric.Header{Kind: 1 | fabric.Credited, Tag: tag} }

func send(t *testing.T, port *match.Port, to, tag int, data []byte) {
	if _, err := port.Send(t.Context(), "Send", to, tagged(tag), data); err != nil {
		t.Error(err)
	}
}

// stream is the model of the messages between two locales with one tag.
func stream(seed uint64, from, to, tag int) (messages [][]byte) {
	source := rand.NewChaCha8([32]byte{byte(seed), byte(from), byte(to), byte(tag)})
	for random := rand.New(source); len(messages) < 12; {
		message := make([]byte, random.IntN(1<<random.IntN(17)))
		_, _ = source.Read(message)
		messages = append(messages, message)
	}
	return messages
}

// impatiently repeats an attempt whose context may end at any point.
func impatiently(t *testing.T, random *rand.Rand, attempt func(context.Context) error) {
	for patience := 10 * time.Microsecond; ; patience *= 2 {
		brief, cancel := context.WithTimeout(t.Context(), time.Duration(random.Int64N(int64(patience))))
		err := attempt(brief)
		if cancel(); !errors.Is(err, context.DeadlineExceeded) {
			if err != nil {
				t.Error(err)
			}
			return
		}
	}
}

func TestMessagesArriveOnceAndInOrderDespiteCancellation(t *testing.T) {
	for seed := range uint64(6) {
		rig, ports := newPorts(t, []int{0, 0, 1}, commtest.Unkind(seed))
		rig.Each(func(id int) {
			var all sync.WaitGroup
			for i := range 2 * len(ports) {
				peer, tag := i/2, i%2
				all.Go(func() {
					random := rand.New(rand.NewPCG(seed, uint64(i)))
					for _, message := range stream(seed, id, peer, tag) {
						impatiently(t, random, func(ctx context.Context) error {
							_, err := ports[id].Send(ctx, "Send", peer, tagged(tag), message)
							return err
						})
						clear(message)
					}
				})
				all.Go(func() {
					random := rand.New(rand.NewPCG(seed, uint64(-i)))
					for number, want := range stream(seed, peer, id, tag) {
						got, n := make([]byte, len(want)+1), 0
						impatiently(t, random, func(ctx context.Context) (err error) {
							n, _, err = ports[id].Recv(ctx, "Recv", peer, tagged(tag), got)
							return err
						})
						if !bytes.Equal(got[:n], want) {
							t.Errorf("seed %d: message %d from %d to %d with tag %d differs", seed, number, peer, id, tag)
						}
					}
				})
			}
			all.Wait()
		})
	}
}

func TestASenderWaitsForCreditUnlessItsReceiveDoes(t *testing.T) {
	rig, ports := newPorts(t, []int{0, 1}, memnet.Faults{})
	send(t, ports[0], 1, 0, make([]byte, match.MaxPending))
	var starved sync.WaitGroup
	starved.Go(func() { send(t, ports[0], 1, 1, []byte("one")) })
	commtest.Until(t, "the sender waits", func() bool { return rig.Endpoints[0].Activity().Waiting == "Send(to 1, tag 1)" })
	if receipt, err := ports[1].RecvAny(t.Context(), "RecvAny", tagged(1)); err != nil || string(receipt.Data) != "one" {
		t.Errorf("got %q, %v", receipt.Data, err)
	}
	starved.Wait()
	if waiting := rig.Endpoints[0].Activity().Waiting; waiting != "" {
		t.Errorf("it is still said to wait in %s", waiting)
	}
}

func TestWhatTheDeadHaveSentStays(t *testing.T) {
	rig, ports := newPorts(t, []int{0, 1}, commtest.Unkind(1))
	send(t, ports[1], 0, 0, []byte("last"))
	time.AfterFunc(time.Millisecond, func() { rig.Fabric.Kill(1) })
	got := make([]byte, 4)
	if _, _, err := ports[0].Recv(t.Context(), "Recv", 1, tagged(1), got); err == nil || !strings.Contains(err.Error(), "locale 1 has gone") {
		t.Errorf("a wait for it gave %v", err)
	}
	if _, _, err := ports[0].Recv(t.Context(), "Recv", 1, tagged(0), got); err != nil || string(got) != "last" {
		t.Errorf("got %q, %v", got, err)
	}
}

// Locale 0 has closed the port before it has any link on which to say so.
func TestAWaitForAClosedPortFails(t *testing.T) {
	rig, _ := newPorts(t, []int{0, 1}, commtest.Unkind(1))
	group := match.NewGroup([]int{1, 0}, []uint32{rig.Endpoints[1].Reserve(3), rig.Endpoints[0].Reserve(1)})
	rig.Endpoints[0].Open(group, 0, fabric.Hooks{}).Close(commtest.ErrClosed)
	_, _, err := rig.Endpoints[1].Open(group, 0, fabric.Hooks{}).Recv(t.Context(), "Recv", 1, tagged(0), nil)
	if err == nil || !strings.Contains(err.Error(), "locale 1 has gone: it has closed") {
		t.Errorf("it gave %v", err)
	}
}
