package comm

// mostDirect is the most locales of one node that each send to all the others.
// That takes one trip where the tree takes two, but the square in messages.
const mostDirect = 8

// everyoneBut starts after id, so that not all locales start with the same one.
func everyoneBut(id, locales int) (others []int) {
	for i := 1; i < locales; i++ {
		others = append(others, (id+i)%locales)
	}
	return others
}

// meetDirectly sends the entry to every locale, and returns the verdict.
func (r *Round) meetDirectly(status byte, decide Decide) ([]byte, error) {
	s := r.session
	sends := r.parcelsTo(s.direct, s.entry)
	if status == byte(Private) && len(s.entry) > len(s.small) { // only locale 0 needs the value
		brief := r.appendEntry(nil, status, nil)
		for i := range sends {
			if sends[i].Peer != 0 {
				sends[i].Data = brief
			}
		}
	}
	if err := r.gather(s.direct, sends); err != nil {
		return nil, err
	}
	switch objection, isShared := r.review(s.bundles); {
	case objection != nil:
		return objection, nil
	case isShared:
		return r.decide(decide), nil
	case s.ID == 0:
		return r.spread(s.direct, r.decide(decide))
	}
	return r.hear(0, nil)
}

// meetOnTree sends the entry to locale 0, and returns its verdict.
func (r *Round) meetOnTree(decide Decide) ([]byte, error) {
	s := r.session
	if err := r.gather(s.tree.children, nil); err != nil {
		return nil, err
	}
	if s.tree.parent < 0 {
		return r.spread(s.tree.children, r.judge(s.bundles, decide))
	}
	for _, bundle := range s.bundles[1:] {
		s.entry = append(s.entry, bundle...)
	}
	verdict, err := r.hear(s.tree.parent, r.parcelsTo([]int{s.tree.parent}, s.entry))
	if err != nil {
		return nil, err
	}
	return r.spread(s.tree.children, verdict)
}

func (r *Round) parcelsTo(peers []int, data []byte) []Parcel {
	s := r.session
	s.outbound = s.outbound[:0]
	for _, peer := range peers {
		s.outbound = append(s.outbound, Parcel{Peer: peer, Data: data})
	}
	return s.outbound
}

// gather sets the session's bundles to its own entry and what each peer sends.
// The peers are the same every time.
func (r *Round) gather(peers []int, sends []Parcel) error {
	s := r.session
	if s.bundles = append(s.bundles[:0], s.entry); len(peers) == 0 {
		return nil
	}
	if s.inbound == nil {
		s.inbound = make([]Parcel, len(peers))
	}
	for i, peer := range peers {
		s.inbound[i].Peer, s.inbound[i].Data = peer, reusable(s.inbound[i].Data)
	}
	err := s.endpoint.exchange(r.ctx, r.number, sends, s.inbound, false)
	for i := range s.inbound {
		s.bundles = append(s.bundles, s.inbound[i].Data)
	}
	return err
}

// hear receives the verdict.
func (r *Round) hear(from int, sends []Parcel) ([]byte, error) {
	s := r.session
	receives := [1]Parcel{{Peer: from, Data: reusable(s.verdict)}}
	err := s.endpoint.exchange(r.ctx, r.number, sends, receives[:], false)
	s.verdict = receives[0].Data
	return s.verdict, err
}

// spread passes the verdict on. A peer that has left since it contributed does
// not spoil it.
func (r *Round) spread(peers []int, verdict []byte) ([]byte, error) {
	if len(peers) == 0 {
		return verdict, nil
	}
	return verdict, r.session.endpoint.exchange(r.ctx, r.number, r.parcelsTo(peers, verdict), nil, true)
}

// reusable returns all of a buffer, for a receive.
func reusable(buffer []byte) []byte { return buffer[:cap(buffer)] }
