package device

import (
	"context"
	"errors"
	"fmt"
	"unsafe"
)

// Buffer is memory that a device allocated. Streams take only buffers, since
// Go's own memory must not be the target of an asynchronous copy.
type Buffer interface {
	Arg
	// Len is the size in bytes.
	Len() int
	// Slice returns bytes [from, to) of the same memory. Like a slice
	// expression, it panics when they are out of range.
	Slice(from, to int) Buffer
	// Bytes is the memory itself. It is nil if the memory is on a GPU or freed.
	Bytes() []byte
	// Close frees the whole allocation, which no queued work, graph or view
	// may use afterwards. A second call does nothing.
	Close() error
	// Handle is the CUdeviceptr, or 0 on the CPU.
	Handle() uintptr
}

// View returns a buffer's memory as numbers, without copying. It panics unless
// Go can reach that memory: a buffer from AllocHost, or any of the CPU's.
func View[T Number](buffer Arg) []T {
	b, ok := buffer.(Buffer)
	if !ok {
		panic(fmt.Sprintf("device.View: the argument is a %T, not a buffer", buffer))
	}
	bytes := b.Bytes()
	if bytes == nil {
		panic("device.View: the buffer is freed or on a GPU; use device.Read or AllocHost")
	}
	var number T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(bytes))), len(bytes)/int(unsafe.Sizeof(number)))
}

// Write copies src to the start of dst and waits for that. Like [Read] it is
// meant for setting up: it is ordered with no stream, and on a GPU it may wait
// for all other work. In a loop, use AllocHost and Stream.Copy.
func Write[T Number](ctx context.Context, d Device, dst Buffer, src []T) error {
	return staged(d, dst, src, func(s Stream, host, remote Buffer) error {
		copy(View[T](host), src)
		return errors.Join(s.Copy(remote, host), s.Sync(ctx))
	})
}

// Read fills dst from the start of src. Wait for the work that writes src first.
func Read[T Number](ctx context.Context, d Device, dst []T, src Buffer) error {
	return staged(d, src, dst, func(s Stream, host, remote Buffer) error {
		if err := errors.Join(s.Copy(host, remote), s.Sync(ctx)); err != nil {
			return err
		}
		copy(dst, View[T](host))
		return nil
	})
}

// staged lends transfer a stream and a host buffer as large as numbers.
func staged[T Number](d Device, remote Buffer, numbers []T, transfer func(s Stream, host, remote Buffer) error) error {
	if len(numbers) == 0 {
		return nil
	}
	size := len(numbers) * int(unsafe.Sizeof(numbers[0]))
	if size > remote.Len() {
		return fmt.Errorf("a slice of %d bytes is longer than the buffer of %d", size, remote.Len())
	}
	host, err := d.AllocHost(size)
	if err != nil {
		return err
	}
	stream, err := d.NewStream()
	if err != nil {
		return errors.Join(err, host.Close())
	}
	return errors.Join(transfer(stream, host, remote.Slice(0, size)), stream.Close(), host.Close())
}
