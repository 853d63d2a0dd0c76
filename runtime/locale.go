// Package runtime is what a Go worker links to learn its place in a golaunch
// job, talk to the other locales, and run tasks on its CPUs or GPUs. A program
// that is started by hand is a job of one locale.
//
// Start with [Init], or with [Main] to write the job as one program. The
// sub-packages hold the other parts: dist (distributed arrays), device (memory,
// kernels and streams), cpu and cuda (its two kinds), streampool, scheduler, trace,
// and runtimetest (a job within a test).
//
// # Messages and calls
//
// [Send] and [Recv] move slices between two locales, and [Func.On] runs a
// function on another. A [Mailbox] gathers many small items into few messages.
// They use shared memory within a node, and UCX between nodes. All are safe for
// concurrent use, and end with their context.
//
// # Collectives
//
// All locales must call the same collectives in the same order, and get an error
// if they do not. Those from two goroutines have no order, unless each has a team
// from [Locale.Split]. A value is anything that encoding/gob can carry. Once one
// locale has cancelled a collective, all later ones of that team fail on all.
package runtime

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/golaunch/golaunch/runtime/internal/comm"
	"github.com/golaunch/golaunch/runtime/internal/transfer"
	"github.com/golaunch/golaunch/runtime/trace"
)

// Locale is this process's place in the job, or in a team. Its fields are for
// reading, and its methods are safe for concurrent use.
type Locale struct {
	// ID numbers this locale in the job, from 0.
	ID, NumLocales int
	// LocalID numbers it among the locales of its node.
	LocalID, NumLocal int
	// NodeID numbers its node. Both are 0 if the launcher does not tell.
	NodeID, NumNodes int
	// Host is the node's name.
	Host string

	// CPUs lists the CPUs that the locale may use, as in "0-15,64-79".
	CPUs string
	// NUMA lists the memory domains that golaunch assigned.
	NUMA []int
	// GPUs lists the PCI addresses of the GPUs that golaunch assigned.
	GPUs []string
	// NIC is the network interface that golaunch assigned, if any.
	NIC string
	// Oversubscribed is set when the node's locales all share all of it.
	Oversubscribed bool
	// GPUSharers counts the locales on this one's GPU, or is 0 if unknown.
	GPUSharers int

	fromInit bool
	launched bool // by golaunch, whose word on GPUs is final
	session  *comm.Session
	membership
	whole *Locale // of which this is a team, or nil

	mu        sync.Mutex
	devices   []*Device
	cpu       *Device
	transfers *transfer.Endpoint // nil until a buffer is sent or received
	teams     []*Locale
	closed    bool
}

var open atomic.Bool

// Init returns the process's Locale. Call it once, before anything else uses
// CUDA: on a GPU that many locales share it asks for fewer hardware queues,
// unless CUDA_DEVICE_MAX_CONNECTIONS is set. It opens no GPU itself, and does
// not wait for other locales. Their calls may run from here on.
func Init() (*Locale, error) {
	l, err := readLocale()
	if err != nil {
		return nil, err
	}
	if err := sizeQueues(l.GPUSharers); err != nil {
		return nil, err
	}
	if open.Swap(true) {
		return nil, errors.New("runtime.Init was already called: pass that Locale around, or close it first")
	}
	l.fromInit = true
	l.startSession()
	return l, nil
}

// Close waits for all submitted tasks, gives running calls two seconds to
// reply, delivers what was sent, and writes out the trace. It does not wait for
// other locales to close or, but for [SendBuffer], to receive. GPUs are given up
// when the process exits; to free one sooner, call its Close afterwards.
//
// A team's Close leaves the tasks and the trace to the whole job's.
func (l *Locale) Close() error {
	l.mu.Lock()
	wasClosed, devices, cpu, teams := l.closed, l.devices, l.cpu, l.teams
	l.closed = true
	l.mu.Unlock()
	if wasClosed {
		return nil
	}
	if l.whole != nil {
		return l.whole.closeTeam(l)
	}
	if l.fromInit {
		defer open.Store(false)
	}
	drained := drain(append([]*Device{cpu}, devices...))
	for _, team := range teams {
		team.closeTransfers()
	}
	l.closeTransfers()
	return errors.Join(drained, l.session.Close(), trace.Flush())
}
