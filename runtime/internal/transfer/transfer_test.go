package transfer

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golaunch/golaunch/runtime/cpu"
	"github.com/golaunch/golaunch/runtime/device"
)

const large = smallMessage + 1000

func TestEveryPairOfDevicesAndSizes(t *testing.T) {
	for name, test := range map[string]struct {
		sender, receiver kind
		throughHost      bool
	}{
		"GPUs of one node":    {gpu, gpu, false},
		"GPUs of two nodes":   {gpu, farGPU, true},
		"GPUs that cannot":    {gpu, blindGPU, true},
		"a GPU and the CPU":   {gpu, processor, true},
		"the CPU and a GPU":   {processor, gpu, true},
		"a GPU short of room": {fullGPU, gpu, true},
	} {
		t.Run(name, func(t *testing.T) {
			inJob(t, []kind{test.sender, test.receiver}, func(j *job, a, b *locale) {
				sizes, total := []int{0, 1, large, 3 * large, smallMessage, large, 7}, 0
				for i, size := range sizes {
					a.send(b, i%2, pattern(i, size))
					total += size
				}
				for _, i := range []int{1, 3, 5, 0, 2, 4, 6} {
					b.receives(a, i%2, pattern(i, sizes[i]))
				}
				if throughHost := j.carried >= total; throughHost != test.throughHost {
					t.Errorf("messages carried %d of %d bytes", j.carried, total)
				}
			})
		})
	}
}

func TestAMessageStaysForALargerBuffer(t *testing.T) {
	for _, receiver := range []kind{gpu, farGPU, blindGPU} {
		inJob(t, []kind{gpu, receiver}, func(_ *job, a, b *locale) {
			for _, size := range []int{10, large, largeMessage} {
				a.send(b, 0, pattern(1, size))
				a.send(b, 0, pattern(2, 1))
				if _, err := b.Recv(context.Background(), a.id, 0, b.stream, b.buffer(make([]byte, size-1))); err == nil || !strings.Contains(err.Error(), "it stays") {
					t.Errorf("got %v", err)
				}
				b.receives(a, 0, pattern(1, size))
				b.receives(a, 0, pattern(2, 1))
			}
		})
	}
}

func TestARefusedOfferOutlastsACancelledReceive(t *testing.T) {
	inJob(t, []kind{gpu, blindGPU}, func(j *job, a, b *locale) {
		a.send(b, 0, pattern(1, large))
		ctx, cancel := context.WithCancel(context.Background())
		j.onSend = cancel
		if _, err := b.Recv(ctx, a.id, 0, b.stream, b.buffer(make([]byte, large))); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		b.receives(a, 0, pattern(1, large))
	})
}

func TestTransfersFollowTheWorkOnTheirStreams(t *testing.T) {
	inJob(t, []kind{gpu, gpu}, func(_ *job, a, b *locale) {
		data, into := a.buffer(make([]byte, large)), b.buffer(make([]byte, large))
		slowly := func(l *locale, to device.Buffer, content []byte) {
			l.ok(cpu.Go(l.stream.(*modelStream).Stream, func() error { time.Sleep(time.Minute); copy(contents(to), content); return nil }))
		}
		slowly(a, data, pattern(1, large))
		a.ok(a.Send(context.Background(), b.id, 0, a.stream, data))
		clear(contents(data))
		slowly(b, into, pattern(2, large))
		_, err := b.Recv(context.Background(), a.id, 0, b.stream, into)
		if b.ok(errors.Join(err, b.stream.Sync(context.Background()))); !bytes.Equal(contents(into), pattern(1, large)) {
			t.Error("the data is wrong")
		}
	})
}

func TestParcelsAreReusedBoundedAndFreed(t *testing.T) {
	inJob(t, []kind{gpu, gpu}, func(j *job, a, b *locale) {
		for i := range 20 {
			a.send(b, 0, pattern(i, large))
			b.receives(a, 0, pattern(i, large))
			synctest.Wait()
		}
		if j.imports != 1 {
			t.Errorf("%d parcels were mapped, want 1", j.imports)
		}
		half := make([]byte, mostOffered/2)
		for tag := range 3 {
			a.send(b, tag, half)
		}
		if held := j.exportedBytes(); held > mostOffered+2*large {
			t.Errorf("%d bytes are in parcels", held)
		}
		for _, tag := range []int{2, 0, 1} {
			b.receives(a, tag, half)
		}
		time.Sleep(2 * mappedFor)
		if held := j.exportedBytes(); held != 0 {
			t.Errorf("%d bytes are still in parcels", held)
		}
	})
}

func TestALargeMessageThatIsAwaitedIsCopiedOnce(t *testing.T) {
	content := pattern(1, largeMessage+100)
	for receiver, copies := range map[kind]int32{gpu: 2, blindGPU: 4, farGPU: 4} {
		inJob(t, []kind{gpu, receiver}, func(j *job, a, b *locale) {
			data := a.buffer(content)
			for _, offset := range []int{100, 7} {
				var receiving sync.WaitGroup
				receiving.Go(func() { b.receives(a, 0, content[offset:]) })
				synctest.Wait()
				a.ok(a.Send(context.Background(), b.id, 0, a.stream, data.Slice(offset, data.Len())))
				contents(data)[offset]++ // it may be reused at once
				receiving.Wait()
				contents(data)[offset]--
			}
			if time.Sleep(2 * lentMappedFor); j.copies.Load() != copies || j.imports > 1 || j.exportedBytes() != 0 {
				t.Errorf("%d copies, want %d; %d imports, and %d bytes are still lent", j.copies.Load(), copies, j.imports, j.exportedBytes())
			}
		})
	}
}

func TestAnAnnouncedMessageThatIsCancelledIsSkipped(t *testing.T) {
	inJob(t, []kind{gpu, gpu}, func(j *job, a, b *locale) {
		ctx, cancel := context.WithCancel(context.Background())
		j.onSend = cancel
		if err := a.Send(ctx, b.id, 0, a.stream, a.buffer(make([]byte, largeMessage))); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		a.send(b, 0, pattern(1, 10))
		b.receives(a, 0, pattern(1, 10))
	})
}

func TestCloseWaitsForTheReceiver(t *testing.T) {
	inJob(t, []kind{gpu, gpu}, func(_ *job, a, b *locale) {
		a.send(b, 0, pattern(1, large))
		go a.leave()
		time.Sleep(time.Hour)
		b.receives(a, 0, pattern(1, large))
	})
}

func TestCloseReturnsWhenOffersAreNeverTaken(t *testing.T) {
	inJob(t, []kind{gpu, gpu, gpu}, func(j *job, _, _ *locale) {
		for i, l := range j.locales {
			l.send(j.locales[(i+1)%3], 0, pattern(i, large))
		}
	})
}

func TestManyGoroutinesBothWays(t *testing.T) {
	inJob(t, []kind{gpu, gpu}, func(_ *job, a, b *locale) {
		var all sync.WaitGroup
		for tag := range 8 {
			for _, pair := range [][2]*locale{{a, b}, {b, a}} {
				all.Go(func() {
					own, random := pair[0].withNewStream(), rand.New(rand.NewPCG(uint64(tag), 0))
					for i := range 30 {
						size := random.IntN(3 * large)
						own.send(pair[1], tag, pattern(i+own.id, size))
						time.Sleep(time.Duration(random.IntN(2)) * mappedFor)
						own.receives(pair[1], tag, pattern(i+pair[1].id, size))
					}
				})
			}
		}
		all.Wait()
	})
}

func TestForeignStreamsAndBuffersAreRefused(t *testing.T) {
	inJob(t, []kind{processor, processor}, func(_ *job, a, b *locale) {
		a.send(b, 0, pattern(1, 8))
		_, noStream := b.Recv(context.Background(), a.id, 0, nil, b.buffer(make([]byte, 8)))
		_, noBuffer := b.Recv(context.Background(), a.id, 0, b.stream, nil)
		_, foreign := b.Recv(context.Background(), a.id, 0, b.stream, a.buffer(make([]byte, 8)))
		if noStream == nil || noBuffer == nil || foreign == nil {
			t.Errorf("got %v, %v and %v", noStream, noBuffer, foreign)
		}
		b.receives(a, 0, pattern(1, 8))
	})
}
