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
func (j *job) probe() error {
	ctx, cancel := context.WithTimeout(context.Background(), probeTime)
	defer cancel()
	var complaint []byte
	probed, err := j.world.team.Probe(ctx)
	if err != nil {
		complaint = fmt.Appendf(nil, "locale %d cannot reach other nodes through UCX (%v); "+
			"let the nodes connect to each other, or choose another interface with UCX_NET_DEVICES", j.ID, err)
	}
	complaints, verdict, err := j.launcher.Submit(context.Background(), complaint)
	if err == nil && j.ID == 0 {
		verdict = complaints[max(slices.IndexFunc(complaints, func(text []byte) bool { return len(text) > 0 }), 0)]
		err = j.launcher.Announce(context.Background(), verdict)
	}
	if err == nil && len(verdict) == 0 {
		return nil
	}
	j.route.Unreachable = errors.New(string(verdict))
	j.world.team.Connect(j.route)
	for _, id := range probed {
		j.endpoint.Disown(id, j.route.Unreachable)
	}
	return err
}
