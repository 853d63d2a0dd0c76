package supervise

import (
	"fmt"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/wire"
)

const (
	// readerPatience is how long an interrupted job waits for its output to be read.
	readerPatience = 2 * time.Second
	// secondInterruptPatience is how long a second INT waits for anything at all.
	secondInterruptPatience = time.Second
	// lastChance is what each remaining step gets once patience has run out.
	lastChance = 200 * time.Millisecond
)

// finish is the state of the steps that follow the last attempt.
type finish struct {
	unclean         bool // a node was given up while it may have had processes
	deadlineArmed   bool
	outOfPatience   bool
	droppedOutput   bool // and has said so
	transportClosed bool
}

// flush ends the agents, and meanwhile writes out what is left.
func (j *Job) flush() {
	j.phase = flushing
	j.do(CloseTransport{Clean: !j.finish.unclean && j.nodes.counts[awaited] == 0})
	j.do(FlushStreams{})
	j.offerLastChance()
}

func (j *Job) conclude() {
	j.report()
	j.phase = concluding
	j.do(FlushMessages{})
	j.offerLastChance()
}

func (j *Job) offerLastChance() {
	if j.finish.outOfPatience {
		j.do(SetTimer{giveUpTimer, lastChance})
	}
}

// armDrainDeadline starts an interrupted job's wait for its reader, once that
// is all that it waits for.
func (j *Job) armDrainDeadline() {
	if j.verdict.interrupted && j.nodes.withProcesses() == 0 && !j.finish.deadlineArmed && j.phase != finished {
		j.finish.deadlineArmed = true
		j.do(SetTimer{giveUpTimer, readerPatience})
	}
}

func (j *Job) countInterrupt() {
	if j.verdict.interrupts++; j.verdict.interrupts == 2 && !j.finish.outOfPatience {
		j.finish.deadlineArmed = true
		j.do(SetTimer{giveUpTimer, secondInterruptPatience})
	}
}

// giveUp abandons the current step, and hurries the rest.
func (j *Job) giveUp() {
	j.finish.outOfPatience = true
	switch j.phase {
	case inspecting, ending:
		j.abandonNodes()
		j.flush()
	case flushing:
		j.dropOutput()
		j.conclude()
	case concluding:
		j.verdict.outputCut = true // stderr is what is stalled, so nothing can say so
		j.phase = closing
	}
	j.do(HurryTransport{})
}

func (j *Job) abandonNodes() {
	if j.nodes.withProcesses() > 0 {
		j.finish.unclean = true
		j.note(fmt.Sprintf("gave up waiting for the processes on %s to end; their output may be cut", j.hostsWhere(func(n *node) bool { return n.state == busy })), wire.NoLocale)
		j.verdict.outputCut = true
	}
	if j.nodes.counts[draining] > 0 {
		j.dropOutput()
	}
	for _, node := range j.nodes.where(func(n *node) bool { return n.state == busy }) {
		j.attempt.settle(node, Lost)
	}
}

func (j *Job) dropOutput() {
	if !j.finish.droppedOutput {
		j.finish.droppedOutput, j.verdict.outputCut = true, true
		j.note("output was cut: its reader had not taken it when the job had to end; read it sooner, or write to a file", wire.NoLocale)
	}
}
