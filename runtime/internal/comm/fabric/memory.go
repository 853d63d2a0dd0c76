package fabric

// Memory makes segments, and passes them among the locales of one node, which it
// knows by their IDs in the whole job.
type Memory interface {
	// NewSegment returns zeroed memory.
	NewSegment(size int) (Segment, error)
	// Pass gives a segment to a locale, in place of any that has not been taken
	// under that name.
	Pass(to int, name uint64, segment Segment) error
	// Take maps a segment that a locale is known to have passed.
	Take(from int, name uint64, size int) (Segment, error)
}

// Segment is memory that the locales of a node share.
type Segment interface {
	Memory() []byte
	// Claim allocates a range of pages near the caller.
	Claim(offset, size int) error
	// Seal ends the time in which the segment can be passed or claimed.
	Seal()
	// Detach gives up the memory, but keeps its addresses valid until Close.
	Detach()
	Close()
}
