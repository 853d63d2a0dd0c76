package talk

import (
	"errors"
	"fmt"
	"slices"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/dist"
)

// Each locale adds to random elements of a table that is larger than its caches.
const (
	blockLength = 1 << 22 // of the table, on each locale
	updateCount = 1 << 20 // in one timing
	batchLength = 1 << 16 // in one ScatterAdd or MPI_Alltoallv
)

// updates is one locale's, which are drawn before the clock starts.
type updates struct {
	indices []int
	amounts []int64
	made    int64 // the sum of those that were made
}

func (w *worker) newUpdates() *updates {
	u := &updates{indices: make([]int, updateCount), amounts: slices.Repeat([]int64{1}, updateCount)}
	state := uint64(w.l.ID)
	for k := range u.indices {
		state = state*6364136223846793005 + 1442695040888963407
		u.indices[k] = int(state>>24) % (blockLength * w.l.NumLocales)
	}
	return u
}

func (w *worker) checkSum(u *updates, block []int64) error {
	lost := u.made
	for _, value := range block {
		lost -= value
	}
	lost, err := runtime.AllReduce(w.ctx, w.l, lost, runtime.Sum)
	if err == nil && lost != 0 {
		err = fmt.Errorf("%d updates were lost", lost)
	}
	return err
}

// measureWarm leaves out the first touch of the table's pages.
func (w *worker) measureWarm(name string, work func(count int) error) error {
	if err := work(updateCount); err != nil {
		return err
	}
	return w.measure(name, work, updateCount)
}

func (w *worker) measureScatterAdd(name string) error {
	u := w.newUpdates()
	table, err := dist.NewArray[int64](w.ctx, w.l, blockLength*w.l.NumLocales)
	if err != nil {
		return err
	}
	err = w.measureWarm(name, func(count int) error {
		for from := 0; from < count; from += batchLength {
			to := min(from+batchLength, count)
			if err := dist.ScatterAdd(w.ctx, table, u.indices[from:to], u.amounts[from:to]); err != nil {
				return err
			}
		}
		u.made += int64(count)
		return w.l.Barrier(w.ctx)
	})
	return errors.Join(err, w.checkSum(u, table.Local()), table.Close(w.ctx))
}

func (w *worker) measureMailbox(name string) error {
	type update struct {
		index  int
		amount int64
	}
	u, block := w.newUpdates(), make([]int64, blockLength)
	mailbox, err := runtime.NewMailbox(w.ctx, w.l, func(_ int, items []update) {
		for _, item := range items {
			block[item.index] += item.amount
		}
	})
	if err != nil {
		return err
	}
	err = w.measureWarm(name, func(count int) error {
		for k, i := range u.indices[:count] {
			if err := mailbox.Post(w.ctx, i/blockLength, update{i % blockLength, u.amounts[k]}); err != nil {
				return err
			}
		}
		u.made += int64(count)
		return mailbox.Wait(w.ctx)
	})
	return errors.Join(err, mailbox.Close(w.ctx), w.checkSum(u, block))
}

// counterCount is how many elements of its own block a locale adds to in turn.
// They stay in its cache, so that only the addition is measured.
const counterCount = 512

func (w *worker) measureAdd(name string) error {
	counters, err := dist.NewArray[int64](w.ctx, w.l, counterCount*w.l.NumLocales)
	if err != nil {
		return err
	}
	var u updates
	lo, _ := counters.Bounds()
	err = w.measure(name, func(count int) error {
		for k := range count {
			if _, err := dist.Add(w.ctx, counters, lo+k%counterCount, 1); err != nil {
				return err
			}
		}
		u.made += int64(count)
		return nil
	}, updateCount)
	return errors.Join(err, w.checkSum(&u, counters.Local()), counters.Close(w.ctx))
}
