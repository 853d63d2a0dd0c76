package wire

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	headerSize = 13
	maxFrame   = 64 << 20
)

// Conn exchanges messages. A write error is not reported: the failure shows
// in Receive, or as silence.
type Conn struct {
	reader *bufio.Reader
	header [headerSize]byte

	writing sync.Mutex
	writer  io.Writer
	direct  syscall.RawConn // the writer's descriptor, if that never blocks

	mu      sync.Mutex
	queue   []queued
	flushed chan struct{} // non-nil while the queue is being written
}

// NewConn speaks the protocol over a byte stream.
func NewConn(r io.Reader, w io.Writer) *Conn {
	c := &Conn{reader: bufio.NewReader(r), writer: w}
	// Only a file that does not block takes a deadline.
	if file, isFile := w.(*os.File); isFile && file.SetWriteDeadline(time.Time{}) == nil {
		c.direct, _ = file.SyscallConn()
	}
	return c
}

// Frames is encoded messages. Many connections may share one value.
type Frames []byte

// Encode turns messages about a run into frames.
func Encode(run Run, messages ...Message) Frames { return Frames(nil).Append(run, messages...) }

// Append adds messages about a run.
func (f Frames) Append(run Run, messages ...Message) Frames {
	for _, m := range messages {
		f = appendFrame(f, run, m)
	}
	return f
}

func appendFrame(frames []byte, run Run, m Message) []byte {
	start := len(frames)
	c := codec{data: append(frames, make([]byte, headerSize)...)}
	k := m.fields(&c)
	c.data[start] = byte(k)
	binary.BigEndian.PutUint64(c.data[start+5:], uint64(run))
	setLength(c.data[start:])
	return c.data
}

func setLength(frame []byte) {
	binary.BigEndian.PutUint32(frame[1:], uint32(len(frame)-headerSize))
}

// Send queues messages about the node, in order, and never blocks.
func (c *Conn) Send(messages ...Message) { c.SendAbout(NoRun, messages...) }

// SendAbout is Send for messages about a run.
func (c *Conn) SendAbout(run Run, messages ...Message) { c.SendFrames(Encode(run, messages...)) }

// SendFrames is Send for messages that are already encoded.
func (c *Conn) SendFrames(frames Frames) { c.enqueue(queued{frames: frames}) }

// SendLater is Send for a message that is costly to make. It keeps its place in
// the order, but is made by the goroutine that writes.
func (c *Conn) SendLater(build func() Frames) { c.enqueue(queued{build: build}) }

// queued is frames, or the way to make them.
type queued struct {
	frames Frames
	build  func() Frames
}

func (c *Conn) enqueue(item queued) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.flushed != nil {
		c.queue = append(c.queue, item)
		return
	}
	// With nothing before them, a few frames go out at once, and no goroutine is needed.
	const few = 4 << 10
	var rest Frames // of frames that have begun
	if c.direct != nil && item.build == nil && len(item.frames) <= few && c.writing.TryLock() {
		if rest = item.frames[c.writeWhatFits(item.frames):]; len(rest) == 0 {
			c.writing.Unlock()
			return
		}
	} else {
		c.queue = append(c.queue, item)
	}
	c.flushed = make(chan struct{})
	go func() {
		if rest != nil {
			_, _ = c.writer.Write(rest)
			c.writing.Unlock()
		}
		c.writeQueue()
	}()
}

func (c *Conn) writeWhatFits(frames Frames) (written int) {
	_ = c.direct.Control(func(fd uintptr) { written, _ = syscall.Write(int(fd), frames) })
	return max(written, 0)
}

// Ping sends a Ping, unless earlier messages are still waiting to say the same.
func (c *Conn) Ping() {
	select {
	case <-c.Flushed():
		c.Send(&Ping{})
	default:
	}
}

// Flushed returns a channel that is closed once the queue is empty.
func (c *Conn) Flushed() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.flushed != nil {
		return c.flushed
	}
	empty := make(chan struct{})
	close(empty)
	return empty
}

func (c *Conn) writeQueue() {
	for item, more := c.next(); more; item, more = c.next() {
		if item.build != nil {
			item.frames = item.build()
		}
		c.write(item.frames)
	}
}

// next takes the head of the queue, joined with small frames that follow it.
func (c *Conn) next() (head queued, found bool) {
	const joinLimit = 16 << 10
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.queue) == 0 {
		close(c.flushed)
		c.queue, c.flushed = nil, nil
		return head, false
	}
	head, c.queue = c.queue[0], c.queue[1:]
	head.frames = slices.Clip(head.frames) // it may be shared
	for head.build == nil && len(c.queue) > 0 && c.queue[0].build == nil && len(head.frames)+len(c.queue[0].frames) <= joinLimit {
		head.frames, c.queue = append(head.frames, c.queue[0].frames...), c.queue[1:]
	}
	return head, true
}

// Hold waits until the queue is written, and then keeps the connection between
// two frames until release is called. It fails if that is not so by the deadline.
func (c *Conn) Hold(deadline time.Time) (release func(), held bool) {
	for {
		select {
		case <-c.Flushed():
			if c.writing.TryLock() {
				return c.writing.Unlock, true
			}
		default:
		}
		if time.Now().After(deadline) {
			return nil, false
		}
		time.Sleep(time.Millisecond)
	}
}

func (c *Conn) write(frames []byte) {
	c.writing.Lock()
	defer c.writing.Unlock()
	_, _ = c.writer.Write(frames)
}

// Receive returns the next message, and the run that it is about. Only one
// goroutine may call it.
func (c *Conn) Receive() (Run, Message, error) {
	if _, err := io.ReadFull(c.reader, c.header[:]); err != nil {
		return NoRun, nil, err
	}
	m, err := c.readMessage()
	return Run(binary.BigEndian.Uint64(c.header[5:])), m, err
}

// HasFrame reports whether Receive would return without reading the connection.
func (c *Conn) HasFrame() bool {
	if c.reader.Buffered() < headerSize {
		return false
	}
	header, _ := c.reader.Peek(headerSize)
	return c.reader.Buffered()-headerSize >= int(binary.BigEndian.Uint32(header[1:]))
}

// readMessage reads what follows the header.
func (c *Conn) readMessage() (Message, error) {
	m, size := newMessage(kind(c.header[0])), binary.BigEndian.Uint32(c.header[1:])
	if m == nil {
		return nil, fmt.Errorf("received %q, which is not golaunch's protocol", c.header[:])
	}
	if size > maxFrame {
		return nil, fmt.Errorf("a frame of %d bytes is past the limit of %d MiB", size, maxFrame>>20)
	}
	var payload []byte
	if chunk, ok := m.(*Chunk); ok {
		chunk.buffer = takeBuffer(int(size))
		payload = (*chunk.buffer)[:size]
	} else {
		payload = make([]byte, size)
	}
	if _, err := io.ReadFull(c.reader, payload); err != nil {
		return nil, err
	}
	decoder := codec{data: payload, reading: true}
	m.fields(&decoder)
	if decoder.bad || len(decoder.data) > 0 {
		return nil, fmt.Errorf("received a damaged %T frame", m)
	}
	return m, nil
}
