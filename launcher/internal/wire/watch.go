package wire

// newWatchMessage returns nil for a kind that is not one of this file's, which
// are numbered from 96.
func newWatchMessage(kind) Message { return nil }
