// Package runtime is what a Go worker links to learn its place in a golaunch
// job, run tasks on its CPUs or GPUs, and share small values with the other
// locales. A program that is started by hand is a job of one locale.
//
// Start with [Init] and [Locale.Device]. The sub-packages hold the parts:
// device (memory, kernels and streams), cpu and cuda (its two kinds),
// streampool, scheduler and trace.
//
// # Collectives
//
// [Locale.Barrier], [Broadcast], [AllGather] and [AllReduce] go through the
// launcher, which may be golaunch or mpiexec.hydra. All locales must call the
// same ones in the same order. A value is anything that encoding/gob can carry
// in 64 KiB, and the launcher keeps it until the job ends; bulk data is a job
// for MPI or NCCL. Once a collective has been cancelled, all later ones fail.
package runtime

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/golaunch/golaunch/runtime/trace"
)

// Locale is this process's place in the job. Its fields are for reading, and
// its methods are safe for concurrent use.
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

	launched bool // by golaunch, whose word on GPUs is final
	session  *session

	mu      sync.Mutex
	devices []*Device
	cpu     *Device
	closed  bool
}

var open atomic.Bool

// Init returns the process's Locale. Call it once, before anything else uses
// CUDA: on a GPU that many locales share it asks for fewer hardware queues,
// unless CUDA_DEVICE_MAX_CONNECTIONS is set. It opens no GPU itself.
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
	l.session = newSession(l)
	return l, nil
}

// Close waits for all submitted tasks, writes out the trace and takes leave of
// the launcher. It does not wait for other locales. GPUs are given up when the
// process exits; to free one sooner, call its Close afterwards.
func (l *Locale) Close() error {
	l.mu.Lock()
	wasClosed, devices, cpu := l.closed, l.devices, l.cpu
	l.closed = true
	l.mu.Unlock()
	if wasClosed {
		return nil
	}
	defer open.Store(false)
	return errors.Join(drain(append([]*Device{cpu}, devices...)), trace.Flush(), l.session.close())
}
