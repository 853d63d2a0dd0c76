package supervise

import (
	"time"

	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// Effect is something for the caller to do. It must do them in order, and must
// not wait for one that is answered by an event.
type Effect interface{ effect() }

// Timer names one of a job's timers.
type Timer int

// The timers.
const (
	slowStartTimer Timer = iota
	timeLimitTimer
	hangTimer
	finalizeTimer
	reportTimer
	giveUpTimer
	NumTimers
)

// The effects that concern nodes.
type (
	// Prepare sends a node its wire.Prepare.
	Prepare struct{ Node int }
	// Start sends every node its wire.Start.
	Start struct {
		Attempt int
		Last    bool
	}
	// Send sends messages to some nodes.
	Send struct {
		Nodes    []int
		Messages []wire.Message
	}
	// CloseTransport ends the agents. Clean says that every node is rid of its
	// locales.
	CloseTransport struct{ Clean bool }
	// HurryTransport has CloseTransport stop waiting for them.
	HurryTransport struct{}
)

// The effects that concern the launcher itself.
type (
	// Plan plans the job and opens its output. Answers is nil if the plan is
	// made while the agents start.
	Plan struct{ Answers []*wire.Ready }
	// SetTimer starts a timer, or starts it again.
	SetTimer struct {
		Timer Timer
		After time.Duration
	}
	// StopLauncher stops the launcher's process until it gets CONT.
	StopLauncher struct{}
	// MeasureSilence asks how long ago a locale last wrote.
	MeasureSilence struct{}
	// Inspect prints what the locales are doing.
	Inspect struct{}
)

// The effects that concern output.
type (
	// Warn prints a warning.
	Warn struct{ Text string }
	// Report prints an error. Locale is the one at fault, or wire.NoLocale.
	Report struct {
		Text   string
		Locale int
	}
	// EndAttempt says that all output of the attempt has arrived, and that
	// another attempt follows.
	EndAttempt struct{}
	// FlushStreams writes out every destination but stderr.
	FlushStreams struct{}
	// FlushMessages writes out stderr, which can then take no more.
	FlushMessages struct{}
)

func (Prepare) effect()        {}
func (Start) effect()          {}
func (Send) effect()           {}
func (CloseTransport) effect() {}
func (HurryTransport) effect() {}
func (Plan) effect()           {}
func (SetTimer) effect()       {}
func (StopLauncher) effect()   {}
func (MeasureSilence) effect() {}
func (Inspect) effect()        {}
func (Warn) effect()           {}
func (Report) effect()         {}
func (EndAttempt) effect()     {}
func (FlushStreams) effect()   {}
func (FlushMessages) effect()  {}
