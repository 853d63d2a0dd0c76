package comm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// probeTime is how long a node has to answer its neighbours in the tree.
const probeTime = 10 * time.Second

// probe sends the collectives through the launcher if UCX starts but does not get
// through, as behind a firewall that admits only ssh. That takes more barriers,
// so it is for jobs whose locales have all joined in a collective.
func (s *Session) probe() error {
	e := s.endpoint
	var parcels []Parcel
	for _, id := range s.tree.neighbours() {
		if !s.IsNear(id) {
			parcels = append(parcels, Parcel{Peer: id})
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), probeTime)
	defer cancel()
	var complaint []byte
	if err := e.exchange(ctx, 0, parcels, slices.Clone(parcels), false); err != nil {
		complaint = fmt.Appendf(nil, "locale %d cannot reach other nodes through UCX (%v); "+
			"let the nodes connect to each other, or choose another interface with UCX_NET_DEVICES", s.ID, err)
	}
	verdict, err := s.launcher.exchange(context.Background(), nil, complaint, func(complaints [][]byte) []byte {
		return complaints[max(slices.IndexFunc(complaints, func(text []byte) bool { return len(text) > 0 }), 0)]
	})
	if err == nil && len(verdict) == 0 {
		return nil
	}
	s.unreachable = errors.New(string(verdict))
	e.mu.Lock()
	defer e.unlock()
	e.neighbours = nil
	for _, parcel := range parcels {
		e.Lost(parcel.Peer, s.unreachable) // so that Close does not wait for it
	}
	return err
}
