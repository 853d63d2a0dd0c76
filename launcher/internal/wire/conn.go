package wire

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"sync"
)

const (
	headerSize = 5
	maxFrame   = 64 << 20
)

// Conn exchanges messages. A write error is not reported: the failure shows
// in Receive, or as silence.
type Conn struct {
	reader *bufio.Reader
	header [headerSize]byte

	writing sync.Mutex
	writer  io.Writer

	mu      sync.Mutex
	queue   []Frames
	flushed chan struct{} // non-nil while the queue is being written
}

// NewConn speaks the protocol over a byte stream.
func NewConn(r io.Reader, w io.Writer) *Conn {
	return &Conn{reader: bufio.NewReader(r), writer: w}
}

// Frames is encoded messages. Many connections may share one value.
type Frames []byte

// Encode turns messages into frames.
func Encode(messages ...Message) Frames {
	var frames []byte
	for _, m := range messages {
		frames = appendFrame(frames, m)
	}
	return frames
}

func appendFrame(frames []byte, m Message) []byte {
	start := len(frames)
	c := codec{data: append(frames, make([]byte, headerSize)...)}
	k := m.fields(&c)
	c.data[start] = byte(k)
	setLength(c.data[start:])
	return c.data
}

func setLength(frame []byte) {
	binary.BigEndian.PutUint32(frame[1:], uint32(len(frame)-headerSize))
}

// Send queues messages, in order, and never blocks.
func (c *Conn) Send(messages ...Message) { c.SendFrames(Encode(messages...)) }

// SendFrames is Send for messages that are already encoded.
func (c *Conn) SendFrames(frames Frames) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue = append(c.queue, frames)
	if c.flushed == nil {
		c.flushed = make(chan struct{})
		go c.writeQueue()
	}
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
	for frames := c.next(); frames != nil; frames = c.next() {
		c.write(frames)
	}
}

// next takes the head of the queue, joined with small frames that follow it.
func (c *Conn) next() Frames {
	const joinLimit = 16 << 10
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.queue) == 0 {
		close(c.flushed)
		c.queue, c.flushed = nil, nil
		return nil
	}
	head := c.queue[0]
	head = head[:len(head):len(head)] // it may be shared
	for c.queue = c.queue[1:]; len(c.queue) > 0 && len(head)+len(c.queue[0]) <= joinLimit; c.queue = c.queue[1:] {
		head = append(head, c.queue[0]...)
	}
	return head
}

func (c *Conn) write(frames []byte) {
	c.writing.Lock()
	defer c.writing.Unlock()
	_, _ = c.writer.Write(frames)
}

// Receive returns the next message. Only one goroutine may call it.
func (c *Conn) Receive() (Message, error) {
	if _, err := io.ReadFull(c.reader, c.header[:]); err != nil {
		return nil, err
	}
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
