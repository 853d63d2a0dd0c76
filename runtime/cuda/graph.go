//go:build cgo && linux

package cuda

// #include "driver.h"
import "C"

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/backend"
)

type graph struct {
	owner    *gpu
	hostUses uint64 // by its steps

	mu   sync.Mutex // the driver does not lock graphs
	exec C.handle   // 0 once closed
}

// Capture uses the driver's stream capture, so that what a library queues
// through Do becomes part of the graph too.
func (g *gpu) Capture(steps []device.Step) (device.Graph, error) {
	if err := backend.CheckSteps(steps); err != nil {
		return nil, err
	}
	recorder, err := g.NewStream()
	if err != nil {
		return nil, err
	}
	defer recorder.Close()
	var template C.handle
	defer func() {
		if template != 0 {
			C.gl_cuGraphDestroy(g.context(), template)
		}
	}()
	if err := recorder.(*stream).capture(steps, &template); err != nil {
		return nil, err
	}
	var exec C.handle
	if err := check("preparing the graph", C.gl_cuGraphInstantiateWithFlags(g.context(), &exec, template, 0)); err != nil {
		return nil, err
	}
	return &graph{owner: g, hostUses: recorder.(*stream).HostUses(), exec: exec}, nil
}

func (s *stream) capture(steps []device.Step, template *C.handle) (err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const relaxed = 2 // other goroutines may go on using the driver
	if err := check("starting to record a graph", C.gl_cuStreamBeginCapture_v2(s.owner.context(), s.handle, relaxed)); err != nil {
		return err
	}
	s.capturing = true
	defer func() {
		s.capturing = false
		err = cmp.Or(err, check("recording a graph", C.gl_cuStreamEndCapture(s.owner.context(), s.handle, template)))
	}()
	ends := make([][]C.handle, len(steps))
	for i, step := range steps {
		var after []C.handle
		for _, earlier := range step.After {
			after = append(after, ends[earlier]...)
		}
		slices.Sort(after)
		if ends[i], err = s.captureStep(step.Run, slices.Compact(after)); err != nil {
			return err
		}
	}
	return nil
}

// captureStep puts run's work behind the given nodes and returns its last ones.
func (s *stream) captureStep(run func(device.Stream) error, after []C.handle) ([]C.handle, error) {
	const replace = 1
	code := C.gl_cuStreamUpdateCaptureDependencies(s.owner.context(), s.handle, unsafe.SliceData(after), C.size_t(len(after)), replace)
	if err := check("recording a dependency", code); err != nil {
		return nil, err
	}
	if err := run(s); err != nil {
		return nil, err
	}
	var (
		status C.int
		nodes  *C.handle
		count  C.size_t
	)
	code = C.gl_cuStreamGetCaptureInfo_v2(s.owner.context(), s.handle, &status, nil, nil, &nodes, &count) //nolint:gocritic // in code that cgo generates
	return slices.Clone(unsafe.Slice(nodes, count)), check("recording a step", code)
}

func (g *graph) Replay(s device.Stream) error {
	own, ok := s.(*stream)
	if !ok || own.owner != g.owner {
		return backend.Foreign("stream")
	}
	if err := own.live(); err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.exec == 0 {
		return backend.Closed("graph")
	}
	own.hostUses.Add(g.hostUses)
	return check("replaying a graph", C.gl_cuGraphLaunch(g.owner.context(), g.exec, own.handle))
}

func (g *graph) Close() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.exec == 0 {
		return nil
	}
	code := C.gl_cuGraphExecDestroy(g.owner.context(), g.exec)
	g.exec = 0
	return check("destroying a graph", code)
}
