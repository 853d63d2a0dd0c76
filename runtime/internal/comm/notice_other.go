//go:build !linux

package comm

// notice is not needed where there are no inspections.
type notice struct{}

func (*notice) publish(string) {}
func (*notice) close()         {}
