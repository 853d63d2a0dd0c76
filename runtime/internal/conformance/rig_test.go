package conformance

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golaunch/golaunch/runtime/cpu"
	"github.com/golaunch/golaunch/runtime/cuda"
	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/scheduler"
	"github.com/golaunch/golaunch/runtime/streampool"
)

const cudaSource = `
__device__ unsigned long long now() {
	unsigned long long ns;
	asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
	return ns;
}
extern "C" __global__ void empty() {}
extern "C" __global__ void spin(long long ns) {
	for (unsigned long long start = now(); now() - start < ns;) {}
}
// A failed test must not leave the GPU spinning, hence the time limit.
extern "C" __global__ void hold(volatile int *open) {
	for (unsigned long long start = now(); !*open && now() - start < 10000000000ull;) {}
}
extern "C" __global__ void mix(long long *to, const long long *from, long long add) { *to = *to * 31 + *from + add; }
extern "C" __global__ void number(int *cells) {
	cells[(blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x] += 100 * blockIdx.z + 10 * blockIdx.y + blockIdx.x;
}
extern "C" __global__ void total(double *sum, signed char a, unsigned short b, int c, float d, long long e, double f,
                                 unsigned char g, unsigned long long h) {
	*sum = f + a + b + c + d + e + g + h;
}`

var goKernels = map[string]func(device.Dim, []device.Arg){
	"empty": func(device.Dim, []device.Arg) {},
	"spin":  func(_ device.Dim, args []device.Arg) { time.Sleep(time.Duration(device.ValueOf[int64](args[0]))) },
	"hold": func(_ device.Dim, args []device.Arg) {
		for open := &device.View[int32](args[0])[0]; atomic.LoadInt32(open) == 0; {
			time.Sleep(100 * time.Microsecond)
		}
	},
	"mix": func(_ device.Dim, args []device.Arg) {
		to := device.View[int64](args[0])
		to[0] = mix(to[0], device.View[int64](args[1])[0], device.ValueOf[int64](args[2]))
	},
	"number": func(block device.Dim, args []device.Arg) {
		device.View[int32](args[0])[(block.Z*numberGrid.Y+block.Y)*numberGrid.X+block.X] += int32(100*block.Z + 10*block.Y + block.X)
	},
	"total": func(_ device.Dim, a []device.Arg) {
		device.View[float64](a[0])[0] = device.ValueOf[float64](a[6]) + float64(device.ValueOf[int8](a[1])) +
			float64(device.ValueOf[uint16](a[2])) + float64(device.ValueOf[int32](a[3])) +
			float64(device.ValueOf[float32](a[4])) + float64(device.ValueOf[int64](a[5])) +
			float64(device.ValueOf[uint8](a[7])) + float64(device.ValueOf[uint64](a[8]))
	},
}

var numberGrid = device.Dim{X: 7, Y: 3, Z: 2}

// mix does not commute, so its result tells the order of the calls.
func mix(to, from, add int64) int64 { return to*31 + from + add }

// rig is a device with the test kernels. What it makes is closed with the test.
type rig struct {
	testing.TB
	dev     device.Device
	kernels map[string]device.Kernel
	gates   []*gate
}

func onEachDevice(t *testing.T, test func(*rig)) {
	t.Run("cpu", func(t *testing.T) { newRig(t, cpu.New()).run(test) })
	t.Run("cuda", func(t *testing.T) { gpuRig(t).run(test) })
}

// run opens the gates before the clean-up, which would wait for them.
func (r *rig) run(test func(*rig)) {
	defer func() {
		for _, g := range r.gates {
			g.open()
		}
	}()
	test(r)
}

// keepsContext spares each test the opening of the GPU's context.
var keepsContext device.Device

func openGPU(tb testing.TB) device.Device {
	gpus, err := cuda.Devices()
	if errors.Is(err, cuda.ErrNoGPU) {
		tb.Skip(err)
	} else if err != nil {
		tb.Fatal(err)
	}
	return gpus[0]
}

func gpuRig(tb testing.TB) *rig {
	if keepsContext == nil {
		keepsContext = openGPU(tb)
		if _, err := keepsContext.NewEvent(); err != nil {
			tb.Fatal(err)
		}
	}
	return newRig(tb, openGPU(tb))
}

func newRig(tb testing.TB, dev device.Device) *rig {
	r := &rig{TB: tb, dev: dev, kernels: map[string]device.Kernel{}}
	r.closing(dev.Close)
	for name, onCPU := range goKernels {
		kernel, err := dev.Load(device.Source{Name: name, CUDA: cudaSource, Go: onCPU})
		r.ok(err)
		r.kernels[name] = kernel
	}
	return r
}

// ok does not call Helper unless it fails, since benchmarks use it.
func (r *rig) ok(err error) {
	if err != nil {
		r.Helper()
		r.Fatal(err)
	}
}

func (r *rig) is(err, want error) {
	r.Helper()
	if !errors.Is(err, want) {
		r.Fatalf("got error %v, want %v", err, want)
	}
}

func (r *rig) says(err error, want string) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		r.Fatalf("got error %v, want one with %q", err, want)
	}
}

func (r *rig) closing(end func() error) {
	r.Cleanup(func() {
		if err := end(); err != nil {
			r.Errorf("cleaning up: %v", err)
		}
	})
}

func (r *rig) stream() device.Stream {
	s, err := r.dev.NewStream()
	r.ok(err)
	r.closing(s.Close)
	return s
}

func (r *rig) event() device.Event {
	e, err := r.dev.NewEvent()
	r.ok(err)
	r.closing(e.Close)
	return e
}

func (r *rig) alloc(bytes int) device.Buffer {
	b, err := r.dev.Alloc(bytes)
	r.ok(err)
	r.closing(b.Close)
	return b
}

// host returns zeroed memory that the test and kernels can both reach.
func (r *rig) host(bytes int) device.Buffer {
	b, err := r.dev.AllocHost(bytes)
	r.ok(err)
	r.closing(b.Close)
	clear(b.Bytes())
	return b
}

func (r *rig) pool(maxStreams int) *streampool.Pool {
	p := streampool.New(r.dev, streampool.Options{MaxStreams: maxStreams})
	r.closing(p.Close)
	return p
}

func (r *rig) scheduler(maxInFlight int) *scheduler.Scheduler {
	s := scheduler.New(r.pool(0), scheduler.Options{MaxInFlight: maxInFlight})
	r.Cleanup(s.Close)
	return s
}

// launch returns a function that queues one block of a test kernel.
func (r *rig) launch(name string, args ...device.Arg) func(device.Stream) error {
	kernel := r.kernels[name]
	return func(s device.Stream) error { return s.Launch(kernel, device.Shape{}, args...) }
}

// push appends a digit, in base 31, to the number in a cell.
func (r *rig) push(cell, zero device.Buffer, digit int) func(device.Stream) error {
	return r.launch("mix", cell, zero, device.Value(int64(digit)))
}

func (r *rig) holdsDigits(cell device.Buffer, digits ...int) {
	r.Helper()
	var want int64
	for _, digit := range digits {
		want = mix(want, 0, int64(digit))
	}
	if got := device.View[int64](cell)[0]; got != want {
		r.Fatalf("the cell holds %d, want %d for the order %v", got, want, digits)
	}
}

// gate is work that lasts until the test ends it, so no test depends on timing.
type gate struct {
	flag *int32
	hold func(device.Stream) error
}

func (r *rig) gate() *gate {
	flag := r.host(4)
	g := &gate{&device.View[int32](flag)[0], r.launch("hold", flag)}
	r.gates = append(r.gates, g)
	return g
}

func (g *gate) open() { atomic.StoreInt32(g.flag, 1) }

func (r *rig) idle(s device.Stream) bool {
	idle, err := s.Idle()
	r.ok(err)
	return idle
}
