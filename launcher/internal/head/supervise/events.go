package supervise

import (
	"syscall"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// Event is something that has happened to a job.
type Event interface{ event() }

// AnyNode marks an Unreachable that concerns no single node.
const AnyNode = -1

// The events that concern nodes.
type (
	// Connected says that a node's agent has connected.
	Connected struct{ Node int }
	// Unreachable says that an agent could not be started.
	Unreachable struct {
		Node int
		Err  error
	}
	// Received is a message from an agent.
	Received struct {
		Node    int
		Message wire.Message
	}
	// Disconnected says that an agent's connection has ended.
	Disconnected struct {
		Node int
		Err  error
	}
	// Tick comes once for each ping interval. Heard says, for each node,
	// whether it has shown life since the last.
	Tick struct{ Heard []bool }
)

// The events that come from the launcher's own surroundings.
type (
	// Begin is a job's first event.
	Begin struct{}
	// Signalled is a signal to the launcher.
	Signalled struct{ Signal syscall.Signal }
	// Cancelled says that the job's context has ended.
	Cancelled struct{ Err error }
	// TimerFired answers SetTimer.
	TimerFired struct{ Timer Timer }
	// OutputFailed says that a destination cannot be written.
	OutputFailed struct{ Err error }
)

// The events that answer an effect.
type (
	// Planned answers Plan. With neither locales nor an error, the job ends
	// without having started any: only the agents' answers were wanted.
	Planned struct {
		NodeOf   []int // the node of each locale
		Warnings []string
		Err      error
	}
	// SilenceMeasured answers MeasureSilence.
	SilenceMeasured struct{ For time.Duration }
	// Inspected answers Inspect.
	Inspected struct{}
	// StreamsFlushed answers FlushStreams.
	StreamsFlushed struct{}
	// MessagesFlushed answers FlushMessages.
	MessagesFlushed struct{}
	// TransportClosed answers CloseTransport.
	TransportClosed struct{}
)

func (Connected) event()       {}
func (Unreachable) event()     {}
func (Received) event()        {}
func (Disconnected) event()    {}
func (Tick) event()            {}
func (Begin) event()           {}
func (Signalled) event()       {}
func (Cancelled) event()       {}
func (TimerFired) event()      {}
func (OutputFailed) event()    {}
func (Planned) event()         {}
func (SilenceMeasured) event() {}
func (Inspected) event()       {}
func (StreamsFlushed) event()  {}
func (MessagesFlushed) event() {}
func (TransportClosed) event() {}
