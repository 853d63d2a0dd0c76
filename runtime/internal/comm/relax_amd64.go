package comm

// relax tells the processor that this is a spin loop, so that the core's other
// thread runs at full speed.
func relax()
