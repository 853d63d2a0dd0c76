// Package wire is the framed protocol between the launcher and an agent.
//
// A frame is a kind byte, a 32-bit length and the fields of one message.
// Strings travel as bytes, so arguments and variables need not be UTF-8.
//
// Output and stdin flow against credit that the receiver has room for. Each
// side therefore always reads its connection, and a control message never
// waits behind a stalled reader.
package wire

import (
	"syscall"
	"time"
)

// Message is a pointer to one of this package's message types.
type Message interface {
	// fields passes each field to the codec, which reads or writes it.
	fields(*codec) kind
}

type kind byte

// Changing a kind or a message's fields needs a new Version.
const (
	kindPrepare kind = iota + 1
	kindReady
	kindStart
	kindBound
	kindChunk
	kindCredit
	kindSignal
	kindTerminate
	kindExited
	kindFailure
	kindValues
	kindBarrier
	kindPing
	kindQuiet
	kindDone
)

func newMessage(k kind) Message {
	switch k {
	case kindPrepare:
		return new(Prepare)
	case kindReady:
		return new(Ready)
	case kindStart:
		return new(Start)
	case kindBound:
		return new(Bound)
	case kindChunk:
		return new(Chunk)
	case kindCredit:
		return new(Credit)
	case kindSignal:
		return new(Signal)
	case kindTerminate:
		return new(Terminate)
	case kindExited:
		return new(Exited)
	case kindFailure:
		return new(Failure)
	case kindValues:
		return new(Values)
	case kindBarrier:
		return new(Barrier)
	case kindPing:
		return new(Ping)
	case kindQuiet:
		return new(Quiet)
	case kindDone:
		return new(Done)
	}
	if m := newBootstrapMessage(k); m != nil {
		return m
	}
	return newWatchMessage(k)
}

// Prepare asks an agent to check the program and answer with Ready.
type Prepare struct {
	Args     []string // empty in a dry run
	Env      []string
	Dir      string
	Probe    bool // send the node's topology
	Describe bool // with the names that only a report needs
	FindPort bool // send a free TCP port
	Timeout  time.Duration
	Grace    time.Duration
}

func (m *Prepare) fields(c *codec) kind {
	list(c, &m.Args, text)
	list(c, &m.Env, text)
	text(c, &m.Dir)
	flag(c, &m.Probe)
	flag(c, &m.Describe)
	flag(c, &m.FindPort)
	number(c, &m.Timeout)
	number(c, &m.Grace)
	return kindPrepare
}

// Ready says that a node can run the program.
type Ready struct {
	Host     string
	Topology string // the saved form
	Warnings []string
	Port     int
}

func (m *Ready) fields(c *codec) kind {
	text(c, &m.Host)
	text(c, &m.Topology)
	list(c, &m.Warnings, text)
	number(c, &m.Port)
	return kindReady
}

// Start gives an agent its locales.
type Start struct {
	Locales      []Locale
	FirstID      int
	JobSize      int
	JobName      string
	Mapping      string // PMI_process_mapping
	Window       int    // initial credit of each output stream
	InheritStdin bool   // locale 0 reads the agent's own stdin, not Chunks
	Trace        bool
	ReportBound  bool
}

// Locale is how one process differs from the others on its node.
type Locale struct {
	ID      int
	Program int // index into the job's programs
	CPUs    string
	Memory  []int    // NUMA nodes to bind to; empty leaves the policy alone
	Env     []string // KEY=VALUE sets; a bare KEY removes
}

func (m *Start) fields(c *codec) kind {
	list(c, &m.Locales, func(c *codec, l *Locale) {
		text(c, &l.CPUs)
		list(c, &l.Memory, number)
		list(c, &l.Env, text)
	})
	number(c, &m.FirstID)
	number(c, &m.JobSize)
	text(c, &m.JobName)
	text(c, &m.Mapping)
	number(c, &m.Window)
	flag(c, &m.InheritStdin)
	flag(c, &m.Trace)
	flag(c, &m.ReportBound)
	return kindStart
}

// Bound is a started locale's binding as the kernel reports it.
type Bound struct {
	Locale, PID  int
	CPUs, Memory string
}

func (m *Bound) fields(c *codec) kind {
	number(c, &m.Locale)
	number(c, &m.PID)
	text(c, &m.CPUs)
	text(c, &m.Memory)
	return kindBound
}

// Credit lets the other side send more of a stream.
type Credit struct {
	Stream Stream
	Bytes  int
}

func (m *Credit) fields(c *codec) kind {
	stream(c, &m.Stream)
	number(c, &m.Bytes)
	return kindCredit
}

// Signal has an agent forward USR1 or USR2, stop (TSTP) or resume (CONT).
// From an agent, it says that the agent was told to end.
type Signal struct{ Signal syscall.Signal }

func (m *Signal) fields(c *codec) kind {
	number(c, &m.Signal)
	return kindSignal
}

// Terminate has an agent send TERM after Delay and KILL after a further Grace.
type Terminate struct{ Delay, Grace time.Duration }

func (m *Terminate) fields(c *codec) kind {
	number(c, &m.Delay)
	number(c, &m.Grace)
	return kindTerminate
}

// Exited reports a locale's end.
type Exited struct {
	Locale int
	Status syscall.WaitStatus
}

func (m *Exited) fields(c *codec) kind {
	number(c, &m.Locale)
	number(c, &m.Status)
	return kindExited
}

// NoLocale marks a Failure of the node as a whole.
const NoLocale = -1

// Failure ends the job with Code.
type Failure struct {
	Locale int
	Code   int
	Text   string
}

func (m *Failure) fields(c *codec) kind {
	number(c, &m.Locale)
	number(c, &m.Code)
	text(c, &m.Text)
	return kindFailure
}

// Values carries PMI keys and values, alternating.
type Values struct{ Pairs []string }

func (m *Values) fields(c *codec) kind {
	list(c, &m.Pairs, text)
	return kindValues
}

// Barrier says that a locale entered the barrier or, from the launcher, that
// all have.
type Barrier struct{ Locale int }

func (m *Barrier) fields(c *codec) kind {
	number(c, &m.Locale)
	return kindBarrier
}

// Ping shows that the sender is alive.
type Ping struct{}

func (*Ping) fields(*codec) kind { return kindPing }

// PingsPerTimeout is how many pings in a row a peer may miss. Counting ticks,
// not time, keeps a job alive that was frozen as a whole and then thawed.
const PingsPerTimeout = 5

// Quiet says that no process of the job is left on the node.
type Quiet struct{}

func (*Quiet) fields(*codec) kind { return kindQuiet }

// Done follows Quiet once all output has been sent.
type Done struct{}

func (*Done) fields(*codec) kind { return kindDone }
