package shm

// Memory returns the segment's bytes.
func (s *Segment) Memory() []byte { return s.Bytes }
