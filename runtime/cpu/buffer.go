package cpu

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/backend"
)

// probeAbove is the size from which Alloc asks the kernel first.
const probeAbove = 1 << 30

// buffer is Go memory, so that the race detector sees kernels' accesses and a
// view that outlives Close is harmless.
type buffer struct {
	owner    *processor
	memory   *atomic.Pointer[[]byte] // shared with slices; holds nil once freed
	from, to int
}

func (p *processor) Alloc(bytes int) (device.Buffer, error) {
	if err := cmp.Or(p.check(), backend.CheckSize(bytes)); err != nil {
		return nil, err
	}
	if bytes > probeAbove {
		// A make that the kernel refuses would end the process.
		probe, err := unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err != nil {
			return nil, fmt.Errorf("allocating %d bytes: %w", bytes, err)
		}
		_ = unix.Munmap(probe)
	}
	words := make([]uint64, (bytes+7)/8) // aligned for every device.Number
	memory := unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), bytes)
	b := &buffer{owner: p, memory: new(atomic.Pointer[[]byte]), to: bytes}
	b.memory.Store(&memory)
	return b, nil
}

func (p *processor) AllocHost(bytes int) (device.Buffer, error) { return p.Alloc(bytes) }

func (p *processor) checkBuffer(b device.Buffer) error {
	own, ok := b.(*buffer)
	if !ok || own.owner != p {
		return backend.Foreign("buffer")
	}
	if own.memory.Load() == nil {
		return backend.Closed("buffer")
	}
	return nil
}

func (b *buffer) Len() int            { return b.to - b.from }
func (b *buffer) Handle() uintptr     { return 0 }
func (b *buffer) Bits() (uint64, int) { return 0, 8 }

func (b *buffer) Bytes() []byte {
	if memory := b.memory.Load(); memory != nil {
		return (*memory)[b.from:b.to:b.to]
	}
	return nil
}

func (b *buffer) Slice(from, to int) device.Buffer {
	backend.CheckSlice(from, to, b.Len())
	return &buffer{b.owner, b.memory, b.from + from, b.from + to}
}

func (b *buffer) Close() error {
	b.memory.Store(nil)
	return nil
}

func (s *stream) Copy(dst, src device.Buffer) error {
	if err := cmp.Or(s.owner.checkBuffer(dst), s.owner.checkBuffer(src)); err != nil {
		return err
	}
	if err := backend.CheckCopy(dst, src); err != nil {
		return err
	}
	const piece = 1 << 20 // one core cannot fill the memory bus
	to, from := dst.Bytes(), src.Bytes()
	return s.enqueue(operation{work: func() error {
		return s.owner.spread((len(from)+piece-1)/piece, func(i int) {
			copy(to[i*piece:], from[i*piece:min((i+1)*piece, len(from))])
		})
	}})
}
