// Package backend holds what the CPU and CUDA devices share: the rules that
// both enforce, so that a program that runs on one is valid on the other, and
// the extras that the scheduler looks for.
package backend

import (
	"errors"
	"fmt"
	"math"
	"runtime/debug"

	"github.com/golaunch/golaunch/runtime/device"
)

// Notifier is a stream that need not be polled.
type Notifier interface {
	// NotifyIdle sends once, without blocking, when the stream is idle.
	NotifyIdle(wake chan<- struct{})
}

// Urgent is a device whose hardware can serve one stream before the others.
type Urgent interface {
	NewUrgentStream() (device.Stream, error)
}

// Orderer is a device that can hold one task back for another by itself. Its
// streams are HostWatchers.
type Orderer interface {
	NewMarker() (Marker, error)
}

// Marker is an event that keeps no time, which makes it cheaper to record.
type Marker interface {
	device.Event
	// Reached does not wait. After a fault it is false.
	Reached() bool
}

// HostWatcher is a stream that knows when Go may be able to see what its work does.
type HostWatcher interface {
	// HostUses grows with each use of host memory, an event or the raw handle.
	HostUses() uint64
}

// Gatherer is a stream on which several launches together cost less than each alone.
type Gatherer interface {
	// Gather lets the stream keep launches back. Their order stays.
	Gather()
	// Flush queues those launches, and ends the gathering.
	Flush()
}

// Owned is a stream that knows its device.
type Owned interface {
	Device() device.Device
}

// Exporter is a device whose memory another process on the node can map.
type Exporter interface {
	// Export takes a whole buffer from Alloc or Lend, which must outlast its mappings.
	Export(device.Buffer) (MemoryHandle, error)
	// Lend returns all of a buffer's allocation, and the buffer's place in it.
	// Closing the allocation waits until the loan has been closed.
	Lend(device.Buffer) (loan device.Buffer, offset int)
	// Import maps another process's buffer until the result is closed.
	Import(handle MemoryHandle, bytes int) (device.Buffer, error)
}

// MemoryHandle names an exported buffer on its node.
type MemoryHandle [64]byte

// ErrCapturing refuses what a graph cannot hold.
var ErrCapturing = errors.New("a stream that is recording a graph takes only launches and copies")

// Foreign is the error for a thing that this device did not make.
func Foreign(thing string) error {
	return fmt.Errorf("the %s is nil or belongs to another device", thing)
}

// Closed is the error for a thing that was closed.
func Closed(thing string) error {
	return fmt.Errorf("the %s is %w", thing, device.ErrClosed)
}

// Panicked turns the result of recover into an error, with the stack.
func Panicked(value any) error {
	if err, ok := value.(error); ok {
		return fmt.Errorf("panic: %w\n%s", err, debug.Stack())
	}
	return fmt.Errorf("panic: %v\n%s", value, debug.Stack())
}

// ErrGoexit stands for the result of a function that never gave one.
var ErrGoexit = errors.New("the function called runtime.Goexit")

// Normalize checks a launch's shape and replaces its zero sizes with 1.
func Normalize(shape *device.Shape) error {
	const maxGridYZ, maxThreads = 65535, 1024
	if shape.SharedBytes < 0 || shape.SharedBytes > math.MaxInt32 {
		return fmt.Errorf("%d bytes of shared memory is out of range", shape.SharedBytes)
	}
	grid, block := &shape.Grid, &shape.Block
	if !fit(&grid.X, math.MaxInt32) || !fit(&grid.Y, maxGridYZ) || !fit(&grid.Z, maxGridYZ) {
		return fmt.Errorf("grid %v is out of range: X goes from 0 to %d, Y and Z to %d", *grid, math.MaxInt32, maxGridYZ)
	}
	if !fit(&block.X, maxThreads) || !fit(&block.Y, maxThreads) || !fit(&block.Z, maxThreads) || block.X*block.Y*block.Z > maxThreads {
		return fmt.Errorf("block %v is out of range: it holds from 1 to %d threads", *block, maxThreads)
	}
	return nil
}

func fit(size *int, limit int) bool {
	if *size == 0 {
		*size = 1
	}
	return *size > 0 && *size <= limit
}

// CheckSize refuses an allocation of nothing.
func CheckSize(bytes int) error {
	if bytes <= 0 {
		return fmt.Errorf("cannot allocate %d bytes: the size must be positive", bytes)
	}
	return nil
}

// CheckCopy refuses a copy between buffers of different lengths.
func CheckCopy(dst, src device.Buffer) error {
	if dst.Len() != src.Len() {
		return fmt.Errorf("cannot copy %d bytes into a buffer of %d: use Slice to make them equal", src.Len(), dst.Len())
	}
	return nil
}

// CheckSlice panics as a slice expression would.
func CheckSlice(from, to, length int) {
	if from < 0 || to < from || to > length {
		panic(fmt.Sprintf("buffer slice [%d:%d] is out of range for %d bytes", from, to, length))
	}
}

// CheckSteps refuses a graph that could hold a cycle.
func CheckSteps(steps []device.Step) error {
	for i, step := range steps {
		if step.Run == nil {
			return fmt.Errorf("step %d has no Run function", i)
		}
		for _, earlier := range step.After {
			if earlier < 0 || earlier >= i {
				return fmt.Errorf("step %d comes after step %d, which is not an earlier one", i, earlier)
			}
		}
	}
	return nil
}
