// Package device describes what a CPU and a GPU have in common: memory,
// kernels, and streams that run work in order while the caller goes on.
//
// Packages cpu and cuda implement it, and most programs get their device from
// runtime.Locale. The interfaces may gain methods, so embed one to wrap it.
package device

import (
	"context"
	"errors"
	"time"
)

// ErrClosed reports the use of something that was closed or freed.
var ErrClosed = errors.New("already closed")

// Kind names a family of devices.
type Kind string

// The kinds of device.
const (
	CPU  Kind = "cpu"
	CUDA Kind = "cuda"
)

// Info describes a device.
type Info struct {
	Kind Kind
	Name string
	// PCI is a GPU's address, as in "0000:c1:00.0".
	PCI string
	// Queues is how many streams make progress independently: a GPU's hardware
	// queues, or the CPUs at hand. Further streams wait behind those.
	Queues int
	// Multiprocessors counts those of a GPU that this process may use, which
	// under "golaunch --gpu-share split" is its share of them.
	Multiprocessors int
	// MemoryLimit is the most bytes of a GPU's memory that golaunch lets this
	// process hold, its context included, or 0 if it set no limit.
	MemoryLimit uint64
	// MPS is set if the GPU runs this process's work beside that of others.
	MPS bool
}

// Device runs kernels. It is safe for concurrent use. What one device made
// cannot be used on another.
type Device interface {
	Info() Info
	NewStream() (Stream, error)
	NewEvent() (Event, error)
	// Alloc returns uninitialised device memory.
	Alloc(bytes int) (Buffer, error)
	// AllocHost returns uninitialised memory that both Go and the device can
	// reach. On a GPU it is pinned.
	AllocHost(bytes int) (Buffer, error)
	// Load prepares a kernel, which lasts until the device is closed.
	Load(Source) (Kernel, error)
	// Capture calls each step once, in order, on a stream that records work and
	// runs none. Most programs use the scheduler's Record instead.
	Capture([]Step) (Graph, error)
	// Close gives the device up. Finish its work and free its memory first.
	Close() error
}

// Stream is a queue of work that runs in order. Launch, Copy, Record and
// WaitFor return as soon as the work is queued; a failure of the work itself
// comes from Idle, Sync or Close. One goroutine at a time may use a stream.
type Stream interface {
	// Launch queues a kernel.
	Launch(kernel Kernel, shape Shape, args ...Arg) error
	// Copy queues a copy between two buffers of one length that do not overlap.
	Copy(dst, src Buffer) error
	// Record makes the event stand for the work queued so far.
	Record(Event) error
	// WaitFor holds later work back until the event's latest Record is reached.
	WaitFor(Event) error
	// Idle reports whether all queued work has ended. With an error it is true.
	Idle() (bool, error)
	// Sync waits until the stream is idle. If ctx ends first, the work goes on.
	Sync(ctx context.Context) error
	// Close waits until the stream is idle and destroys it.
	Close() error
	// Handle is the CUstream, or 0 on the CPU.
	Handle() uintptr
}

// Event marks a point in a stream. One that was never recorded counts as
// reached.
type Event interface {
	// Sync waits until the point is reached or ctx ends.
	Sync(ctx context.Context) error
	// Since is the device's time from start to this event. Both must have been
	// recorded and reached.
	Since(start Event) (time.Duration, error)
	Close() error
	// Handle is the CUevent, or 0 on the CPU.
	Handle() uintptr
}

// Step is one node of a graph.
type Step struct {
	// After holds the indices of earlier steps that must end first.
	After []int
	// Run queues the step's launches and copies. It cannot wait or use events.
	Run func(Stream) error
}

// Graph is recorded work, with its buffers and arguments fixed.
type Graph interface {
	// Replay queues the whole graph. Replays of one graph never overlap.
	Replay(Stream) error
	// Close frees the graph. Replays that are already queued still run.
	Close() error
}
