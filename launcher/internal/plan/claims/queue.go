package claims

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/topology"
)

// Ticket is a job's place in every queue that it joins. The lesser of two arrived first.
//
// A job of several nodes never holds one while it waits for another: it waits on
// all, and then claims on all. Since every node orders its queue alike, the earliest
// job is first on each of its nodes, and no jobs can wait for each other in a ring.
type Ticket string

// NewTicket returns the ticket of a job that arrives now.
func NewTicket() Ticket {
	return Ticket(fmt.Sprintf("%020d-%08x", time.Now().UnixNano(), rand.Uint32()))
}

// stage is how far a job with a ticket has come. It is empty once the job has its room.
type stage string

const (
	queued   stage = "queued"   // it holds nothing
	entering stage = "entering" // it has chosen its Slurm nodes, and has no part of them yet
)

// waiter is the part of a record that only jobs with a ticket read and write.
type waiter struct {
	Ticket Ticket `json:",omitempty"`
	Stage  stage  `json:",omitempty"`
	// Inside is the PID of the claim that the job runs within, or 0.
	Inside int `json:",omitempty"`
	// Allowed is the CPUs that it could be given. Jobs with none in common pass each other.
	Allowed topology.CPUSet `json:",omitzero"`

	// Stalled says that a launch in a Slurm job waits for another to end, and not just to start.
	Stalled bool `json:",omitempty"`
	// Capacity says how many launches of the same Kind fit on each of its nodes.
	Kind     string `json:",omitempty"`
	Capacity []int  `json:",omitempty"`
}

// justAhead returns the rival that is last before this ticket in the queue, or nil.
// Each job watches only that one, so that a long queue costs little.
func justAhead(ticket Ticket, others []record, isRival func(record) bool) (ahead *record) {
	for i, other := range others {
		if other.Stage == queued && other.Ticket < ticket && isRival(other) && (ahead == nil || other.Ticket > ahead.Ticket) {
			ahead = &others[i]
		}
	}
	return ahead
}

// updateAs is update, except that a job with a ticket also waits for a busy folder.
func (c *Claim) updateAs(ticket Ticket, choose func(others []record) *record) error {
	for {
		if err := c.update(choose); ticket == "" || !errors.Is(err, errFolderBusy) {
			return err
		}
	}
}

// awaitChange returns when one of the records has ended or changed, or at Release.
// It polls, since nothing could interrupt a wait for the lock itself.
func (c *Claim) awaitChange(records []record) {
	tick := time.NewTicker(20 * time.Millisecond)
	defer tick.Stop()
	for !slices.ContainsFunc(records, hasEnded) {
		select {
		case <-c.released:
			return
		case <-tick.C:
		}
	}
}

func hasEnded(r record) bool {
	file, err := openAt(unix.AT_FDCWD, r.path, unix.O_RDONLY)
	if err != nil {
		return true
	}
	defer file.Close()
	return unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB) == nil
}
