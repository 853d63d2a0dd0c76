package comm

// meetAtBoard returns the verdict, and leaves to the tree what is too long.
func (r *Round) meetAtBoard(decide Decide) ([]byte, error) {
	s := r.session
	if fit, err := r.swapNotices(s.entry); err != nil {
		return nil, err
	} else if !fit {
		return r.meetOnTree(decide)
	}
	var verdict []byte
	switch objection, isShared := r.review(s.bundles); {
	case objection != nil:
		return objection, nil
	case isShared:
		return r.decide(decide), nil
	case s.ID == 0:
		verdict = r.decide(decide)
	}
	switch fit, err := r.swapNotices(verdict); {
	case err != nil:
		return nil, err
	case fit:
		return s.bundles[0], nil
	case s.ID == 0:
		return r.spread(verdict)
	}
	return r.hear(nil)
}

// meetOnTree sends the entry to locale 0, and returns its verdict.
func (r *Round) meetOnTree(decide Decide) ([]byte, error) {
	s := r.session
	if s.inbound == nil {
		s.inbound = make([]Parcel, len(s.tree.children))
	}
	for i, child := range s.tree.children {
		s.inbound[i] = Parcel{Peer: child, Data: reusable(s.inbound[i].Data)}
	}
	if len(s.inbound) > 0 {
		if err := s.endpoint.exchange(r.ctx, r.number, nil, s.inbound, false); err != nil {
			return nil, err
		}
	}
	if s.ID == 0 {
		s.bundles = append(s.bundles[:0], s.entry)
		for _, parcel := range s.inbound {
			s.bundles = append(s.bundles, parcel.Data)
		}
		return r.spread(r.judge(s.bundles, decide))
	}
	for _, parcel := range s.inbound {
		s.entry = append(s.entry, parcel.Data...)
	}
	return r.hear([]Parcel{{Peer: s.tree.parent, Data: s.entry}})
}

// hear receives the verdict from the parent, and passes it on.
func (r *Round) hear(sends []Parcel) ([]byte, error) {
	s := r.session
	receives := []Parcel{{Peer: s.tree.parent, Data: reusable(s.verdict)}}
	if err := s.endpoint.exchange(r.ctx, r.number, sends, receives, false); err != nil {
		return nil, err
	}
	s.verdict = receives[0].Data
	return r.spread(s.verdict)
}

// spread gives the children the verdict. One that has left since it contributed
// does not spoil it.
func (r *Round) spread(verdict []byte) ([]byte, error) {
	s := r.session
	if len(s.tree.children) == 0 {
		return verdict, nil
	}
	s.outbound = s.outbound[:0]
	for _, child := range s.tree.children {
		s.outbound = append(s.outbound, Parcel{Peer: child, Data: verdict})
	}
	return verdict, s.endpoint.exchange(r.ctx, r.number, s.outbound, nil, true)
}

// reusable returns all of a buffer, for a receive.
func reusable(buffer []byte) []byte { return buffer[:cap(buffer)] }
