//go:build cgo && linux

package cuda

/*
#cgo noescape gl_launch
#cgo nocallback gl_launch
#include "driver.h"
*/
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/backend"
)

// maxDynamicShared is the attribute for how much dynamic shared memory a launch
// may ask for. It starts at what the kernel's static part leaves of 48 KiB.
const maxDynamicShared = 8

type kernel struct {
	owner      *gpu
	name       string
	handle     C.handle
	paramSizes []int // nil if the driver is older than CUDA 12.4 and cannot tell

	sharedAllowed atomic.Int64 // what maxDynamicShared is known to reach
}

func (k *kernel) Name() string    { return k.name }
func (k *kernel) Handle() uintptr { return uintptr(k.handle) }

func (g *gpu) Load(source device.Source) (device.Kernel, error) {
	k := &kernel{owner: g, name: source.Name}
	module, err := g.module(source)
	if err != nil {
		return nil, k.failed(err)
	}
	var handle C.handle
	code := C.gl_cuModuleGetFunction(g.context(), &handle, module, terminated(source.Name))
	if code == notFound {
		return nil, k.failed(errors.New(`its code has no such symbol: check the name, and declare it extern "C" __global__`))
	}
	if err := check("looking it up", code); err != nil {
		return nil, k.failed(err)
	}
	k.handle = handle
	k.paramSizes = k.readParamSizes()
	return k, nil
}

func (g *gpu) module(source device.Source) (C.handle, error) {
	key := cmp.Or(string(source.Image), source.CUDA)
	if key == "" {
		return 0, errors.New("it cannot run on a GPU: give its Source CUDA code or an Image")
	}
	if err := g.open(); err != nil {
		return 0, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if module, ok := g.modules[key]; ok {
		return module, nil
	}
	image := key
	if len(source.Image) == 0 {
		var err error
		if image, err = g.compile(source); err != nil {
			return 0, err
		}
	}
	var module C.handle
	log := make([]byte, 8<<10)
	code := C.gl_load_module(g.context(), &module, unsafe.Pointer(terminated(image)), chars(log), C.size_t(len(log)))
	if err := check("loading its code", code); err != nil {
		return 0, fmt.Errorf("%w %s", err, unix.ByteSliceToString(log))
	}
	g.modules[key] = module
	return module, nil
}

func (g *gpu) compile(source device.Source) (string, error) {
	const capabilityMajor, capabilityMinor = 75, 76
	var major, minor C.int
	code := cmp.Or(C.gl_cuDeviceGetAttribute(&major, capabilityMajor, g.id), C.gl_cuDeviceGetAttribute(&minor, capabilityMinor, g.id))
	if err := check("reading the GPU's compute capability", code); err != nil {
		return "", err
	}
	return compile(source.Name, source.CUDA, int(major)*10+int(minor))
}

func (k *kernel) readParamSizes() []int {
	sizes := []int{}
	for {
		var offset, size C.size_t
		switch C.gl_cuFuncGetParamInfo(k.owner.context(), k.handle, C.size_t(len(sizes)), &offset, &size) {
		case success:
			sizes = append(sizes, int(size))
		case C.GL_MISSING:
			return nil
		default:
			return sizes
		}
	}
}

func (s *stream) Launch(k device.Kernel, shape device.Shape, args ...device.Arg) error {
	own, ok := k.(*kernel)
	if !ok || own.owner != s.owner {
		return backend.Foreign("kernel")
	}
	// The usual launch makes as few calls as it can. The driver leaves the
	// processor's caches cold, so each call shows beside the launch's own cost.
	if s.handle == 0 {
		return own.failed(backend.Closed("stream"))
	}
	if err := backend.Normalize(&shape); err != nil {
		return own.failed(err)
	}
	if int64(shape.SharedBytes) > own.sharedAllowed.Load() {
		if err := own.allowShared(shape.SharedBytes); err != nil {
			return own.failed(err)
		}
	}
	var few [C.GL_FEW_ARGS]C.uint64_t
	words := few[:]
	if len(args) > len(few) || own.paramSizes == nil {
		words = make([]C.uint64_t, C.GL_MAX_ARGS) // unchecked, missing arguments read as zeros
	}
	if len(args) > 0 || len(own.paramSizes) > 0 {
		if err := own.pack(s, words, args); err != nil {
			return own.failed(err)
		}
	}
	request := C.gl_launch_request{
		context:  s.owner.context(),
		function: own.handle,
		stream:   s.handle,
		grid:     [3]C.uint{C.uint(shape.Grid.X), C.uint(shape.Grid.Y), C.uint(shape.Grid.Z)},
		block:    [3]C.uint{C.uint(shape.Block.X), C.uint(shape.Block.Y), C.uint(shape.Block.Z)},
		shared:   C.uint(shape.SharedBytes),
	}
	if s.isGathering && request == s.accepted && len(words) == len(few) {
		s.owner.gathered.add(s, &few)
		return nil
	}
	s.Flush()
	if code := C.gl_launch(&request, &words[0], C.uint(len(words))); code != success {
		return own.failed(check("launching it", code))
	}
	s.accepted = request
	return nil
}

// pack checks the arguments, since the driver would read whatever is there.
func (k *kernel) pack(s *stream, words []C.uint64_t, args []device.Arg) error {
	if len(args) > len(words) {
		return fmt.Errorf("%d arguments are more than the limit of %d", len(args), len(words))
	}
	if k.paramSizes != nil && len(args) != len(k.paramSizes) {
		return fmt.Errorf("it takes %d arguments and got %d", len(k.paramSizes), len(args))
	}
	for i, arg := range args {
		if b, isBuffer := arg.(device.Buffer); isBuffer || arg == nil {
			if err := s.checkBuffer(b); err != nil {
				return fmt.Errorf("argument %d: %w", i, err)
			}
		}
		bits, size := arg.Bits()
		if k.paramSizes != nil && size != k.paramSizes[i] {
			return fmt.Errorf("argument %d has %d bytes where the kernel takes %d: convert it to the parameter's type", i, size, k.paramSizes[i])
		}
		words[i] = C.uint64_t(bits)
	}
	return nil
}

// allowShared only ever raises the limit, which all loads of one kernel share.
func (k *kernel) allowShared(bytes int) error {
	k.owner.raisingShared.Lock()
	defer k.owner.raisingShared.Unlock()
	var limit C.int
	code := C.gl_cuFuncGetAttribute(k.owner.context(), &limit, maxDynamicShared, k.handle)
	if code == success && int(limit) < bytes {
		limit = C.int(bytes)
		code = C.gl_cuFuncSetAttribute(k.owner.context(), k.handle, maxDynamicShared, limit)
	}
	if code != success {
		return check(fmt.Sprintf("asking for %d bytes of shared memory", bytes), code)
	}
	k.sharedAllowed.Store(int64(limit))
	return nil
}

func (k *kernel) failed(err error) error {
	return fmt.Errorf("kernel %q: %w", k.name, err)
}
