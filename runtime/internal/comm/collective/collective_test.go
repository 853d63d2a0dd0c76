package collective_test

import (
	"bytes"
	"context"
	"errors"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/golaunch/golaunch/runtime/internal/comm/collective"
	"github.com/golaunch/golaunch/runtime/internal/comm/commtest"
	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
	"github.com/golaunch/golaunch/runtime/internal/comm/memnet"
)

func newTeams(t *testing.T, nodes []int, faults memnet.Faults) (*commtest.Rig, []*collective.Team) {
	var teams []*collective.Team
	return commtest.New(t, nodes, faults, func(r *commtest.Rig, id int, open func(fabric.Hooks) fabric.Port) {
		team := collective.New(collective.Config{ID: id, Locales: len(nodes), Join: context.Context.Err}, open)
		team.Connect(collective.Route{Nodes: nodes, Memory: r.Fabric.Network(id), Crowded: true})
		teams = append(teams, team)
	}), teams
}

// concatenate agrees on all contributions in a row, which shows any change of order.
func concatenate(ctx context.Context, team *collective.Team, name string, rule collective.Rule, own []byte) (all []byte, err error) {
	err = team.Run(ctx, collective.Signature{Name: name}, func(r *collective.Round) error {
		r.DecideBy(rule)
		result, err := r.Agree(own, nil, func(to []byte, parts [][]byte) ([]byte, error) {
			if rule == collective.Private && team.ID != 0 {
				return nil, errors.New("a private rule ran elsewhere")
			}
			return append(to, slices.Concat(parts...)...), nil
		})
		all = slices.Clone(result)
		return err
	})
	return all, err
}

func placeAtRandom(random *rand.Rand) []int {
	nodes, count := make([]int, 2+random.IntN(14)), 1+random.IntN(14)
	for id := range nodes {
		nodes[id] = random.IntN(count)
	}
	return nodes
}

func TestTheResultDoesNotDependOnThePlacement(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		nodes := placeAtRandom(random)
		rig, teams := newTeams(t, nodes, commtest.Unkind(seed))
		for range 5 {
			rule, odd := []collective.Rule{collective.Fixed, collective.Private}[random.IntN(2)], random.IntN(4*len(nodes))
			parts := make([][]byte, len(nodes))
			for id := range parts {
				parts[id] = bytes.Repeat([]byte{byte(id)}, random.IntN(9))
			}
			parts[random.IntN(len(parts))] = make([]byte, 1<<random.IntN(17))
			rig.Each(func(id int) {
				got, err := concatenate(t.Context(), teams[id], map[bool]string{false: "Usual", true: "Odd"}[id == odd], rule, parts[id])
				if odd < len(nodes) && (err == nil || !strings.Contains(err.Error(), "called Odd")) ||
					odd >= len(nodes) && (err != nil || !bytes.Equal(got, slices.Concat(parts...))) {
					t.Errorf("seed %d: locale %d of %v got %d bytes and %v", seed, id, nodes, len(got), err)
				}
			})
		}
	}
}

func TestStepsGrowWithTheLogarithmOfTheNodes(t *testing.T) {
	for _, count := range []int{2, 3, 8, 33} {
		nodes := make([]int, count)
		for id := range nodes {
			nodes[id] = id
		}
		rig, teams := newTeams(t, nodes, memnet.Faults{})
		rig.Each(func(id int) {
			if _, err := concatenate(t.Context(), teams[id], "AllReduce", collective.Sum, make([]byte, 8)); err != nil {
				t.Error(err)
			}
		})
		for id := range nodes {
			if got, want := rig.Fabric.Frames(id), bits.Len(uint(count-1)); got != want {
				t.Errorf("locale %d of %d sent %d messages, not %d", id, count, got, want)
			}
		}
	}
}

func TestNobodyWaitsForALocaleThatDiesOrGivesUp(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 1))
		nodes := placeAtRandom(random)
		victim, lastRound, dies := random.IntN(len(nodes)), random.IntN(3), seed%2 == 0
		rig, teams := newTeams(t, nodes, commtest.Unkind(seed))
		rig.Each(func(id int) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var err error
			for round := 0; err == nil; round++ {
				if id == victim && round == lastRound {
					if cancel(); dies {
						rig.Fabric.Kill(id)
						return
					}
				}
				_, err = concatenate(ctx, teams[id], "Barrier", collective.Fixed, nil)
			}
			if want := map[bool]string{true: "has gone", false: "canceled"}[dies]; !strings.Contains(err.Error(), want) {
				t.Errorf("seed %d: locale %d got %v", seed, id, err)
			}
		})
	}
}

func TestANeighbourInAnotherCollectiveIsAnError(t *testing.T) {
	for _, nodes := range [][]int{{0, 0, 0}, {0, 1, 2}} {
		rig, teams := newTeams(t, nodes, commtest.Unkind(1))
		rig.Each(func(id int) {
			_, err := concatenate(t.Context(), teams[id], "First", collective.Fixed, nil)
			if id == 1 {
				err = teams[id].Run(t.Context(), collective.Signature{Name: "Halo"}, func(r *collective.Round) error {
					return r.Exchange([]fabric.Parcel{{Peer: 2}}, []fabric.Parcel{{Peer: 2}})
				})
			} else if err == nil {
				_, err = concatenate(t.Context(), teams[id], "Barrier", collective.Fixed, nil)
			}
			if err == nil || !strings.Contains(err.Error(), "called another collective") {
				t.Errorf("locale %d of %v got %v", id, nodes, err)
			}
		})
	}
}
