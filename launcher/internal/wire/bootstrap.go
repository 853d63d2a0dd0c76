package wire

// Bootstrap is a message of the job's key-value store and its fences.
type Bootstrap interface {
	Message
	bootstrap()
}

// newBootstrapMessage returns nil for a kind that is not one of this file's,
// which are numbered from 64.
func newBootstrapMessage(kind) Message { return nil }
