// Package inprocess runs a job within one process, on the fabric of package memnet.
package inprocess

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/internal/backend"
	"github.com/golaunch/golaunch/runtime/internal/comm"
	"github.com/golaunch/golaunch/runtime/internal/comm/deadlock"
	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
	"github.com/golaunch/golaunch/runtime/internal/comm/memnet"
)

// Faults says how unkind the fabric is.
type Faults = memnet.Faults

// Job is some open locales.
type Job struct {
	Fabric  *memnet.Fabric
	Locales []*runtime.Locale
}

// New starts a locale on each of the listed nodes.
func New(nodes []int, faults Faults) *Job {
	j := &Job{Fabric: memnet.New(len(nodes), faults)}
	for id := range nodes {
		network := j.Fabric.Network(id)
		config := comm.Config{ID: id, Locales: len(nodes), InProcess: &comm.InProcess{Network: network, Memory: network, Nodes: nodes}}
		j.Locales = append(j.Locales, comm.NewLocale(config).(*runtime.Locale))
	}
	return j
}

// ending is how f has ended on a locale.
type ending struct {
	id  int
	err error
}

// lookEvery is how often Run looks whether the job waits for locales that have
// returned.
const lookEvery = 250 * time.Millisecond

// Run calls f on every locale at once, and closes them all. It returns the errors
// in the order in which they came, less those that the first caused by cancelling.
func (j *Job) Run(ctx context.Context, f func(context.Context, *runtime.Locale) error) (errs []error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	endings := make(chan ending)
	for _, l := range j.Locales {
		go call(ctx, l, f, endings)
	}
	var serving []*runtime.Locale
	for running := len(j.Locales); running > 0; {
		end, isStuck := deadlock.Await(endings, lookEvery, j.traffic)
		if !isStuck {
			running--
			serving = append(serving, j.Locales[end.id])
			go comm.Of(j.Locales[end.id]).Serve(context.Background())
		}
		if end.err != nil && (len(errs) == 0 || !errors.Is(end.err, context.Canceled)) {
			errs = append(errs, fmt.Errorf("locale %d: %w", end.id, end.err))
			cancel()
		}
		if isStuck || end.err != nil {
			errs, serving = append(errs, closeAll(serving)...), nil
		}
	}
	return append(errs, closeAll(serving)...)
}

func call(ctx context.Context, l *runtime.Locale, f func(context.Context, *runtime.Locale) error, endings chan<- ending) {
	err := backend.ErrGoexit
	defer func() {
		if problem := recover(); problem != nil {
			err = backend.Panicked(problem)
		}
		endings <- ending{l.ID, err}
	}()
	err = f(ctx, l)
}

// traffic adds up the locales' counts of messages. An inquiry counts as movement,
// since it will end a deadlock with a better error.
func (j *Job) traffic() (total fabric.Traffic, isMoving bool) {
	for _, l := range j.Locales {
		activity := comm.Of(l).Activity()
		total.Sent, total.Received = total.Sent+activity.Sent, total.Received+activity.Received
		isMoving = isMoving || activity.IsMoving || comm.Of(l).IsInquiring()
	}
	return total, isMoving
}

func closeAll(locales []*runtime.Locale) (errs []error) {
	var closing sync.WaitGroup
	results := make([]error, len(locales))
	for i, l := range locales {
		closing.Go(func() { results[i] = l.Close() })
	}
	closing.Wait()
	for i, err := range results {
		if err != nil {
			errs = append(errs, fmt.Errorf("closing locale %d: %w", locales[i].ID, err))
		}
	}
	return errs
}
