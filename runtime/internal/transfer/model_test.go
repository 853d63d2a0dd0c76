package transfer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"unsafe"

	"github.com/golaunch/golaunch/runtime/cpu"
	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/internal/backend"
)

// kind is a locale's device.
type kind int

const (
	processor kind = iota
	gpu
	farGPU   // on another node
	blindGPU // it cannot map another's memory
	fullGPU  // it has no room for a parcel
)

// job is locales in one process, with a model of messages and of GPU memory.
type job struct {
	t       *testing.T
	locales []*locale

	mu       sync.Mutex
	changed  chan struct{}
	messages map[address][][]byte
	carried  int
	onSend   func()
	gone     map[int]bool
	exported []*modelMemory
	imports  int
	copies   atomic.Int32
}

type address struct {
	lane          Lane
	from, to, tag int
}

type locale struct {
	*Endpoint
	job    *job
	id     int
	kind   kind
	device device.Device
	stream device.Stream
}

// inJob ends with all locales leaving at once.
func inJob(t *testing.T, kinds []kind, test func(j *job, first, second *locale)) {
	synctest.Test(t, func(t *testing.T) {
		j := &job{t: t, changed: make(chan struct{}), messages: map[address][][]byte{}, gone: map[int]bool{}}
		for id, kind := range kinds {
			l := &locale{job: j, id: id, kind: kind, device: cpu.New()}
			if l.Endpoint = New(modelLink{l}); kind != processor {
				l.device = &modelGPU{l.device, l}
			}
			j.locales = append(j.locales, l.withNewStream())
		}
		test(j, j.locales[0], j.locales[1])
		var leaving sync.WaitGroup
		for _, l := range j.locales {
			leaving.Go(l.leave)
		}
		leaving.Wait()
	})
}

func (j *job) change(do func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	do()
	close(j.changed)
	j.changed = make(chan struct{})
}

func (j *job) exportedBytes() (total int) {
	synctest.Wait()
	for _, m := range j.exported {
		if !m.freed {
			total += m.Len()
		}
	}
	return total
}

func pattern(seed, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(data)
	return data
}

func (l *locale) ok(err error) {
	if l.job.t.Helper(); err != nil {
		l.job.t.Fatal(err)
	}
}

func (l *locale) leave() {
	l.Close()
	l.job.change(func() { l.job.gone[l.id] = true })
}

func (l *locale) withNewStream() *locale {
	own := *l
	var err error
	own.stream, err = l.device.NewStream()
	l.ok(err)
	return &own
}

func (l *locale) buffer(content []byte) device.Buffer {
	b, err := l.device.AllocHost(len(content) + 1)
	l.ok(err)
	copy(b.Bytes(), content)
	if b = b.Slice(0, len(content)); l.kind != processor {
		return &modelMemory{Buffer: b, job: l.job, owner: l.id}
	}
	return b
}

func (l *locale) send(to *locale, tag int, content []byte) {
	l.job.t.Helper()
	l.ok(l.Send(context.Background(), to.id, tag, l.stream, l.buffer(content)))
}

func (l *locale) receives(from *locale, tag int, want []byte) {
	l.job.t.Helper()
	into := l.buffer(make([]byte, len(want)+5))
	n, err := l.Recv(context.Background(), from.id, tag, l.stream, into)
	if l.ok(err); !bytes.Equal(contents(into)[:n], want) {
		l.job.t.Errorf("locale %d got %d wrong bytes on tag %d, in place of %d", l.id, n, tag, len(want))
	}
}

type modelLink struct{ *locale }

func (l modelLink) Neighbours(context.Context) (ids []int, _ error) {
	for _, other := range l.job.locales {
		if other.id != l.id && other.kind != farGPU && l.kind != farGPU {
			ids = append(ids, other.id)
		}
	}
	return ids, nil
}

func (l modelLink) Send(ctx context.Context, lane Lane, to, tag int, data []byte) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	j, at := l.job, address{lane, l.id, to, tag}
	j.change(func() {
		j.messages[at], j.carried = append(j.messages[at], slices.Clone(data)), j.carried+len(data)
		if j.onSend != nil {
			j.onSend()
		}
	})
	return nil
}

func (l modelLink) Recv(ctx context.Context, lane Lane, from, tag int, into []byte) (int, error) {
	j, at := l.job, address{lane, from, l.id, tag}
	for ctx.Err() == nil {
		j.mu.Lock()
		queue, gone, changed := j.messages[at], j.gone[from], j.changed
		if len(queue) > 0 && len(queue[0]) <= len(into) {
			j.messages[at] = queue[1:]
			copy(into, queue[0])
		}
		j.mu.Unlock()
		if len(queue) > 0 {
			return len(queue[0]), nil
		} else if gone {
			return 0, errors.New("it has gone")
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return 0, ctx.Err()
}

// modelGPU hides its memory from Go, and fails the test if memory is freed while it is mapped.
type modelGPU struct {
	device.Device
	locale *locale
}

type modelMemory struct {
	device.Buffer
	job      *job
	source   *modelMemory // of a mapping
	owner    int
	mappings int
	freed    bool
	whole    *modelMemory // of a slice
	offset   int
}

type modelStream struct {
	device.Stream
	gpu *modelGPU
}

func (g *modelGPU) NewStream() (device.Stream, error) {
	s, err := g.Device.NewStream()
	return &modelStream{s, g}, err
}

func (g *modelGPU) Alloc(size int) (device.Buffer, error) {
	if g.locale.kind == fullGPU {
		return nil, errors.New("out of memory")
	}
	b, err := g.Device.Alloc(size)
	return &modelMemory{Buffer: b, job: g.locale.job, owner: g.locale.id}, err
}

func (g *modelGPU) Export(b device.Buffer) (handle backend.MemoryHandle, _ error) {
	j := g.locale.job
	j.change(func() {
		handle[0], handle[1] = byte(len(j.exported)), byte(len(j.exported)>>8)
		j.exported = append(j.exported, b.(*modelMemory))
	})
	return handle, nil
}

func (g *modelGPU) Import(handle backend.MemoryHandle, _ int) (mapped device.Buffer, err error) {
	j := g.locale.job
	j.change(func() {
		source := j.exported[int(handle[0])|int(handle[1])<<8]
		if g.locale.kind == blindGPU || source.freed || j.gone[source.owner] {
			err = errors.New("invalid handle")
			return
		}
		j.imports++
		source.mappings++
		mapped = &modelMemory{Buffer: source.Buffer, job: j, source: source}
	})
	return mapped, err
}

// Lend gives a second view of the memory, which counts as freed once it is given back.
func (g *modelGPU) Lend(b device.Buffer) (device.Buffer, int) {
	m := b.(*modelMemory)
	return &modelMemory{Buffer: cmp.Or(m.whole, m).Buffer, job: m.job, owner: g.locale.id}, m.offset
}

func (m *modelMemory) Handle() uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(contents(m)))) }

func (m *modelMemory) Bytes() []byte { return nil }

func (m *modelMemory) Slice(from, to int) device.Buffer {
	return &modelMemory{Buffer: m.Buffer.Slice(from, to), job: m.job, whole: cmp.Or(m.whole, m), offset: m.offset + from}
}

func (m *modelMemory) Close() error {
	m.job.change(func() {
		if m.freed = true; m.source != nil {
			m.source.mappings--
		} else if m.mappings > 0 {
			m.job.t.Error("a parcel was freed while it was mapped")
		}
	})
	return nil
}

func contents(b device.Buffer) []byte {
	if m, ok := b.(*modelMemory); ok {
		return m.Buffer.Bytes()
	}
	return b.Bytes()
}

func (s *modelStream) Device() device.Device { return s.gpu }

func (s *modelStream) Copy(dst, src device.Buffer) error {
	s.gpu.locale.job.copies.Add(int32(min(src.Len(), 1)))
	return cpu.Go(s.Stream, func() error { copy(contents(dst), contents(src)); return nil })
}
