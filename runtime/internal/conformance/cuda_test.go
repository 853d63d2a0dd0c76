//go:build cgo && linux

package conformance

import (
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/golaunch/golaunch/runtime/cuda"
	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/cpeer"
	"github.com/golaunch/golaunch/runtime/scheduler"
	"github.com/golaunch/golaunch/runtime/streampool"
)

const storePTX = `.version 7.0
.target sm_52
.address_size 64
.visible .entry store(.param .u64 to) {
	.reg .u64 address;
	ld.param.u64 address, [to];
	st.u32 [address], 42;
	ret;
}`

func TestPTXAndLoadErrors(t *testing.T) {
	r := gpuRig(t)
	cell, s := r.host(4), r.stream()
	kernel, err := r.dev.Load(device.Source{Name: "store", Image: []byte(storePTX)})
	r.ok(err)
	r.ok(s.Launch(kernel, device.Shape{SharedBytes: 60 << 10}, cell))
	r.ok(s.Sync(r.Context()))
	if got := device.View[int32](cell)[0]; got != 42 {
		t.Errorf("the kernel stored %d", got)
	}
	r.says(s.Launch(kernel, device.Shape{}), "takes 1 arguments and got 0")
	r.says(s.Launch(kernel, device.Shape{}, device.Value[int32](0)), "has 4 bytes where the kernel takes 8")
	for want, source := range map[string]device.Source{
		`"nonsense" is undefined`: {Name: "k", CUDA: "__global__ void k() { nonsense; }"},
		`extern "C"`:              {Name: "k", CUDA: "__global__ void k() {}"},
		"loading its code":        {Name: "k", Image: []byte("not PTX")},
	} {
		_, err := r.dev.Load(source)
		r.says(err, want)
	}
}

func TestStaticAndDynamicSharedMemoryCountTogether(t *testing.T) {
	r := gpuRig(t)
	cell, s := r.host(4), r.stream()
	source := device.Source{Name: "both", CUDA: `extern "C" __global__ void both(int *to, int last) {
		__shared__ volatile int fixed[4096];
		extern __shared__ volatile int sized[];
		fixed[last % 4096] = last, sized[last] = 1;
		*to = fixed[last % 4096] + sized[last];
	}`}
	first, err := r.dev.Load(source)
	r.ok(err)
	second, err := r.dev.Load(source)
	r.ok(err)
	// Each load must keep the limit that the other has raised.
	for i, kib := range []int{8, 40, 64, 36, 60} {
		words := int32(kib << 10 / 4)
		r.ok(s.Launch([]device.Kernel{first, second}[i%2], device.Shape{SharedBytes: kib << 10}, cell, device.Value(words-1)))
		r.ok(s.Sync(r.Context()))
		if got := device.View[int32](cell)[0]; got != words {
			t.Errorf("with %d KiB the kernel stored %d, want %d", kib, got, words)
		}
	}
}

func TestCuBLASRunsOnRawHandles(t *testing.T) {
	r := gpuRig(t)
	x, y, s := r.alloc(24), r.alloc(24), r.scheduler(0)
	numbers := []float64{1, 2, 3}
	r.ok(device.Write(r.Context(), r.dev, x, numbers))
	r.ok(device.Write(r.Context(), r.dev, y, numbers))
	var blas cpeer.BLAS
	r.ok(cuda.Do(r.stream(), blas.Open))
	axpy := task{Run: func(s device.Stream) error {
		return cuda.Do(s, func() error { return blas.Axpy(s, 10, x, y) })
	}}
	r.ok(s.Submit(r.Context(), axpy).Wait(r.Context()))
	graph := r.record(s, func(add adder) { add(axpy) })
	r.ok(s.Submit(r.Context(), task{Run: graph.Replay}).Wait(r.Context()))
	r.ok(device.Read(r.Context(), r.dev, numbers, y))
	if want := []float64{21, 42, 63}; !slices.Equal(numbers, want) {
		t.Errorf("got %v, want %v", numbers, want)
	}
}

func TestLaunchesSurviveAnotherLibrarysChangeOfContext(t *testing.T) {
	r := gpuRig(t)
	s, cell, zero, got := r.stream(), r.alloc(8), r.alloc(8), []int64{0}
	r.ok(device.Write(r.Context(), r.dev, cell, got))
	r.ok(device.Write(r.Context(), r.dev, zero, got))
	r.ok(cuda.Do(s, func() error { // which keeps to one thread
		r.ok(r.push(cell, zero, 1)(s))
		r.ok(cpeer.DropContext())
		r.ok(r.push(cell, zero, 2)(s))
		destroy, err := cpeer.NewContext()
		r.ok(err)
		r.ok(r.push(cell, zero, 3)(s))
		r.ok(s.Sync(r.Context()))
		return destroy()
	}))
	r.ok(device.Read(r.Context(), r.dev, got, cell))
	if want := int64((1*31+2)*31 + 3); got[0] != want {
		t.Errorf("the kernels left %d, want %d", got[0], want)
	}
}

// A fault ruins the context, so it happens in a process of its own.
func TestAFaultingKernelFailsItsFutureAndDependants(t *testing.T) {
	dev := openGPU(t)
	if os.Getenv("CONFORMANCE_FAULT") == "" {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "CONFORMANCE_FAULT=1")
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	r := &rig{TB: t, dev: dev}
	kernel, err := dev.Load(device.Source{Name: "store", Image: []byte(storePTX)})
	r.ok(err)
	s := scheduler.New(streampool.New(dev, streampool.Options{}), scheduler.Options{})
	defer s.Close()
	fault := s.Submit(t.Context(), task{Run: func(s device.Stream) error {
		return s.Launch(kernel, device.Shape{}, device.Value[uint64](0))
	}})
	r.says(s.Submit(t.Context(), task{After: futures{fault}}).Wait(t.Context()), "CUDA_ERROR_ILLEGAL_ADDRESS")
}
