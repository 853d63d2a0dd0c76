//go:build cgo && linux

package cuda

// #include "driver.h"
import "C"

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/backend"
	"github.com/golaunch/golaunch/runtime/internal/poll"
)

type stream struct {
	owner     *gpu
	handle    C.handle // 0 once closed, which the driver would take for its default stream
	capturing bool
	hostUses  atomic.Uint64

	isGathering bool
	accepted    C.gl_launch_request // the last launch that the driver took
	refusal     atomic.Int32        // its code for a gathered launch that it did not
}

func (g *gpu) NewStream() (device.Stream, error) { return g.newStream(0) }

// NewUrgentStream implements backend.Urgent.
func (g *gpu) NewUrgentStream() (device.Stream, error) {
	if err := g.open(); err != nil {
		return nil, err
	}
	var least, greatest C.int
	if err := check("reading stream priorities", C.gl_cuCtxGetStreamPriorityRange(g.context(), &least, &greatest)); err != nil {
		return nil, err
	}
	return g.newStream(greatest)
}

func (g *gpu) newStream(priority C.int) (device.Stream, error) {
	if err := g.open(); err != nil {
		return nil, err
	}
	const nonBlocking = 1 // not ordered with the default stream
	var handle C.handle
	if err := check("creating a stream", C.gl_cuStreamCreateWithPriority(g.context(), &handle, nonBlocking, priority)); err != nil {
		return nil, err
	}
	return &stream{owner: g, handle: handle}, nil
}

func (s *stream) Handle() uintptr {
	s.Flush()
	s.hostUses.Add(1)
	return uintptr(s.handle)
}

// Device implements backend.Owned.
func (s *stream) Device() device.Device { return s.owner }

// HostUses implements backend.HostWatcher.
func (s *stream) HostUses() uint64 { return s.hostUses.Load() }

// checkBuffer also notes a use of host memory.
func (s *stream) checkBuffer(b device.Buffer) error {
	if own, ok := b.(*buffer); ok && own.pinned != nil {
		s.hostUses.Add(1)
	}
	return s.owner.checkBuffer(b)
}

// usable comes before any work but a launch, which must follow the gathered ones.
func (s *stream) usable() error {
	s.Flush()
	if s.handle == 0 {
		return backend.Closed("stream")
	}
	return nil
}

// live refuses a stream that is closed or only records.
func (s *stream) live() error {
	if s.capturing {
		return backend.ErrCapturing
	}
	return s.usable()
}

func (s *stream) Idle() (bool, error) {
	if err := s.live(); err != nil {
		return true, err
	}
	code := C.gl_cuStreamQuery(s.owner.context(), s.handle)
	if code == success && s.refusal.Load() != success {
		code = C.int(s.refusal.Swap(success))
	}
	return finished(code)
}

// Sync polls, since the driver's own wait cannot be cancelled and spins on a
// core for as long as it lasts.
func (s *stream) Sync(ctx context.Context) error { return poll.Until(ctx, s.Idle) }

func (s *stream) Close() error {
	if s.capturing {
		return backend.ErrCapturing
	}
	if s.handle == 0 {
		return nil
	}
	err := s.Sync(context.Background())
	code := C.gl_cuStreamDestroy_v2(s.owner.context(), s.handle)
	s.handle = 0
	return cmp.Or(err, check("destroying a stream", code))
}

type event struct {
	owner  *gpu
	handle C.handle // 0 once closed
}

func (g *gpu) NewEvent() (device.Event, error) { return g.newEvent(0) }

// NewMarker implements backend.Orderer.
func (g *gpu) NewMarker() (backend.Marker, error) {
	const disableTiming = 2
	return g.newEvent(disableTiming)
}

func (g *gpu) newEvent(flags C.uint) (backend.Marker, error) {
	if err := g.open(); err != nil {
		return nil, err
	}
	var handle C.handle
	if err := check("creating an event", C.gl_cuEventCreate(g.context(), &handle, flags)); err != nil {
		return nil, err
	}
	return &event{g, handle}, nil
}

func (g *gpu) eventHandle(e device.Event) (C.handle, error) {
	own, ok := e.(*event)
	if !ok || own.owner != g {
		return 0, backend.Foreign("event")
	}
	if own.handle == 0 {
		return 0, backend.Closed("event")
	}
	return own.handle, nil
}

func (s *stream) Record(e device.Event) error {
	handle, err := s.owner.eventHandle(e)
	if err = cmp.Or(s.live(), err); err != nil {
		return err
	}
	s.hostUses.Add(1)
	return check("recording an event", C.gl_cuEventRecord(s.owner.context(), handle, s.handle))
}

func (s *stream) WaitFor(e device.Event) error {
	handle, err := s.owner.eventHandle(e)
	if err = cmp.Or(s.live(), err); err != nil {
		return err
	}
	return check("queueing a wait for an event", C.gl_cuStreamWaitEvent(s.owner.context(), s.handle, handle, 0))
}

func (e *event) Handle() uintptr { return uintptr(e.handle) }

func (e *event) Reached() bool { return C.gl_cuEventQuery(e.owner.context(), e.handle) == success }

func (e *event) Sync(ctx context.Context) error {
	handle, err := e.owner.eventHandle(e)
	if err != nil {
		return err
	}
	return poll.Until(ctx, func() (bool, error) { return finished(C.gl_cuEventQuery(e.owner.context(), handle)) })
}

func (e *event) Since(start device.Event) (time.Duration, error) {
	from, fromErr := e.owner.eventHandle(start)
	to, toErr := e.owner.eventHandle(e)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return 0, err
	}
	var ms C.float
	err := check("timing two events, which need Record and Sync first", C.gl_cuEventElapsedTime(e.owner.context(), &ms, from, to))
	return time.Duration(float64(ms) * float64(time.Millisecond)), err
}

func (e *event) Close() error {
	if e.handle == 0 {
		return nil
	}
	code := C.gl_cuEventDestroy_v2(e.owner.context(), e.handle)
	e.handle = 0
	return check("destroying an event", code)
}
