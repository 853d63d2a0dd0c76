package fabric

import (
	"context"
	"errors"
)

// A port's user numbers its kinds of message from 1 to 15, and may add these flags.
const (
	// Urgent messages wake a locale that is not receiving.
	Urgent = 1 << (4 + iota)
	// Hooked messages go to Hooks.Message unless a receive waits for them. Others
	// are kept until one does.
	Hooked
	// Credited messages make their sender wait once too many are being kept.
	Credited
	// Uncounted messages are left out of a locale's Traffic.
	Uncounted
)

// Anyone stands for a member where a wait does not depend on a particular one.
const Anyone = -1

// ErrOtherCheck reports a message whose Check is not the one that was expected.
var ErrOtherCheck = errors.New("the message has elements of another type")

// Port carries whole messages among some locales, its members, which it numbers
// from 0. Messages of one kind and tag keep their order between two members, and
// never reach another port. A Port is safe for concurrent use.
//
// Where a method takes a call, that is the name under which an inspection shows
// its wait.
type Port interface {
	// Tell starts a message that nobody waits for. The port keeps data, until it
	// gives that to Hooks.Release.
	Tell(to int, header Header, data []byte)
	// Ask sends a request, and waits for the answer of the same tag.
	Ask(ctx context.Context, call string, to int, request Header, data []byte, answerKind uint32, buffer []byte) (Answer, error)
	// Exchange moves some messages that share a header, all at once. A send to a
	// member that has gone is dropped.
	Exchange(ctx context.Context, call string, header Header, sends, receives []Parcel) error

	// Poll delivers what has arrived.
	Poll()
	// Expect has the port polled for a while, as a message is likely to come.
	Expect()
	// Spin polls until isOver, ctx ends, or it is time to sleep instead.
	Spin(ctx context.Context, isOver func() bool)
	// Sleep waits for the next Control.Rouse, unless isOver. It fails if the
	// member has gone or the tag is refused. IsOver runs as a hook does.
	Sleep(ctx context.Context, call string, member, tag int, isOver func() bool) error

	// Control runs act as a hook.
	Control(act func(Control))
	// Absence says why if a member has gone or the port is closed.
	Absence(member int) error
	// JobID returns a member's ID in the whole job.
	JobID(member int) int
	// Close fails all waits on the port, here and on the members that wait for
	// this one.
	Close(cause error)
}

// Answer is the outcome of Port.Ask.
type Answer struct {
	// WasAsked is set if the request went out, even if no answer came.
	WasAsked bool
	Check    uint32
	// Data is in the caller's buffer if it fits.
	Data []byte
}

// Parcel is one message of an Exchange.
type Parcel struct {
	Peer int
	// Data is what to send. For a receive it is the buffer, and is replaced by the
	// message, which is elsewhere only if it did not fit.
	Data []byte
}

// Hooks tell a port's user what happens unasked. Any may be nil.
//
// They run while the locale's messages stand still, so they must not wait, or call
// the Port. They act through the Control.
type Hooks struct {
	// Message may keep data.
	Message func(c Control, from int, header Header, data []byte)
	// Room gives an empty buffer for a long Hooked message, which saves allocating one.
	Room func(size int) []byte
	// Release is given the data of a Port.Tell that has been written.
	Release func(data []byte)
	// Gone follows the last message of a member.
	Gone func(c Control, member int)
	// Stalled is called now and then, ever more rarely, while a goroutine sleeps
	// on the port. That goroutine does not go on until it has returned.
	Stalled func(c Control)
}

// Control is what a hook can do with its port.
type Control interface {
	// Tell starts a message that nobody waits for, and keeps data.
	Tell(to int, header Header, data []byte)
	// Rouse ends every Port.Sleep.
	Rouse()
	// Refuse fails the receives and sleeps from a tag on, now and later.
	Refuse(fromTag int, cause error)
	// Linked lists the other members that this locale has a link to.
	Linked() []int
	// HasSleeper reports whether a goroutine has stopped polling in a wait on the port.
	HasSleeper() bool
	// Kept lists the messages that no receive has taken yet.
	Kept() []Envelope
}

// Envelope describes a message.
type Envelope struct {
	From int
	Header
}

// Traffic counts the messages of a locale. When the sums of a whole job are equal
// and stay so, none is under way.
type Traffic struct{ Sent, Received uint64 }
