package codec

// View returns the memory of some elements as elements of another type.
func View[To, From any](elements []From) []To { return Elements[To](Bytes(elements)) }
