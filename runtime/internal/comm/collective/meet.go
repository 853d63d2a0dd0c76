package collective

import "github.com/golaunch/golaunch/runtime/internal/comm/fabric"

// Each leader gathers its node's entries in a bundle. The leaders then pass the
// bundles round their ring, at distances that double, so all know all after a
// number of steps that is the logarithm of the nodes. As each folds the entries
// in order of ID, all get the same result, however the locales are placed. Long
// entries go up the tree instead, to locale 0 alone.
const (
	// ringBytes is what all nodes together may pass round, if that gives each
	// locale more than a notice.
	ringBytes = 16 << 10
)

// meetByMessages returns the verdict.
func (r *Round) meetByMessages(decide Decide) ([]byte, error) {
	t, p := r.team, &r.team.place
	if !p.leads(t.ID) {
		return r.hear(t.entry)
	}
	if len(p.near) > 1 {
		if err := r.gather(p.followers()); err != nil {
			return nil, err
		}
	}
	switch fit, err := r.passRound(); {
	case err != nil:
		return nil, err
	case !fit:
		return r.meetOnTree(decide)
	}
	switch objection, isShared := r.review(t.bundles); {
	case objection != nil:
		return r.spread(objection, p.followers())
	case isShared:
		return r.spread(r.decide(decide), p.followers())
	case t.ID == 0:
		return r.spread(r.decide(decide), p.children)
	}
	return r.hear(nil)
}

// gather adds some children's entries to the team's own.
func (r *Round) gather(children []int) error {
	t := r.team
	if len(children) == 0 {
		return nil
	}
	if t.inbound == nil {
		t.inbound = make([]fabric.Parcel, len(t.place.children))
	}
	inbound := t.inbound[:len(children)]
	for i, child := range children {
		inbound[i] = fabric.Parcel{Peer: child, Data: reusable(inbound[i].Data)}
	}
	if err := r.move(0, nil, inbound); err != nil {
		return err
	}
	for _, parcel := range inbound {
		t.entry = append(t.entry, parcel.Data...)
	}
	return nil
}

// passRound sets the team's bundles to all nodes'. It returns false, on all
// leaders, if any was too long.
func (r *Round) passRound() (fit bool, err error) {
	t, p := r.team, &r.team.place
	nodes := len(p.leaders)
	t.bundles = append(t.bundles[:0], t.entry)
	if nodes > 1 && len(t.entry) > max(ringBytes/nodes, noticeBytes*len(p.near)) {
		t.bundles[0] = nil
	}
	for step, distance := 0, 1; distance < nodes; step, distance = step+1, 2*distance {
		t.told = t.told[:0]
		for _, bundle := range t.bundles[:min(distance, nodes-distance)] {
			t.told = fabric.AppendField(t.told, bundle)
		}
		if step == len(t.heard) {
			t.heard = append(t.heard, nil)
		}
		told, heard := p.around(distance)
		t.pair = [2]fabric.Parcel{{Peer: told, Data: t.told}, {Peer: heard, Data: reusable(t.heard[step])}}
		if err := r.move(0, t.pair[:1], t.pair[1:]); err != nil {
			return false, err
		}
		t.heard[step] = t.pair[1].Data
		for rest := t.heard[step]; len(rest) > 0; {
			var bundle []byte
			bundle, rest = fabric.CutField(rest)
			t.bundles = append(t.bundles, bundle)
		}
	}
	for _, bundle := range t.bundles {
		if len(bundle) == 0 {
			return false, nil
		}
	}
	return true, nil
}

// meetOnTree sends a leader's bundle to locale 0, and returns its verdict.
func (r *Round) meetOnTree(decide Decide) ([]byte, error) {
	t, p := r.team, &r.team.place
	if err := r.gather(p.children[:p.branches]); err != nil {
		return nil, err
	}
	if t.ID == 0 {
		return r.spread(r.judge([][]byte{t.entry}, decide), p.children)
	}
	return r.hear(t.entry)
}

// hear sends the parent some entries, unless they are nil. It then receives the
// verdict from there, and passes it on.
func (r *Round) hear(entries []byte) ([]byte, error) {
	t := r.team
	t.pair = [2]fabric.Parcel{{Peer: t.place.parent, Data: entries}, {Peer: t.place.parent, Data: reusable(t.verdict)}}
	sends := t.pair[:1]
	if entries == nil {
		sends = nil
	}
	if err := r.move(0, sends, t.pair[1:]); err != nil {
		return nil, err
	}
	t.verdict = t.pair[1].Data
	return r.spread(t.verdict, t.place.children)
}

// spread gives some children the verdict.
func (r *Round) spread(verdict []byte, children []int) ([]byte, error) {
	t := r.team
	if len(children) == 0 {
		return verdict, nil
	}
	t.outbound = t.outbound[:0]
	for _, child := range children {
		t.outbound = append(t.outbound, fabric.Parcel{Peer: child, Data: verdict})
	}
	return verdict, r.move(0, t.outbound, nil)
}

// reusable returns all of a buffer, for a receive.
func reusable(buffer []byte) []byte { return buffer[:cap(buffer)] }
