package calls_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/golaunch/golaunch/runtime/internal/comm/calls"
	"github.com/golaunch/golaunch/runtime/internal/comm/commtest"
	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// job has three locales that answer all calls with one function.
type job struct {
	*commtest.Rig
	services []*calls.Service
}

func newJob(t *testing.T, function func(ctx context.Context, j *job, id int, name string) error) *job {
	j := new(job)
	j.Rig = commtest.New(t, []int{0, 0, 1}, commtest.Unkind(1), func(_ *commtest.Rig, id int, open func(fabric.Hooks) fabric.Port) {
		j.services = append(j.services, calls.New(id, open, func(ctx context.Context, name []byte, _ uint32, _ []byte) ([]byte, error) {
			return nil, function(ctx, j, id, string(name))
		}))
	})
	return j
}

func (j *job) call(ctx context.Context, from, to int, name string) error {
	_, err := j.services[from].Call(ctx, to%len(j.services), 0, calls.NewRequest(name, 0), nil)
	return err
}

func TestErrorsIsFindsAllThatWasWrapped(t *testing.T) {
	own := errors.New("own")
	wrapping := fmt.Errorf("wrapping: %w", io.EOF)
	_, missing := os.Open("/no/such/file")
	failures := map[string]struct {
		err error
		is  []error
	}{
		"joined": {errors.Join(own, fs.ErrNotExist), []error{own, fs.ErrNotExist}},
		"twice":  {fmt.Errorf("%w and %w", wrapping, fmt.Errorf("deep: %w", own)), []error{own, wrapping, io.EOF}},
		"errno":  {missing, []error{fs.ErrNotExist}},
	}
	j := newJob(t, func(ctx context.Context, j *job, id int, name string) error {
		if id == 1 {
			return errors.Join(io.ErrNoProgress, j.call(ctx, 1, 2, name))
		}
		return failures[name].err
	})
	for name, failure := range failures {
		for to := 1; to <= 2; to++ {
			err := j.call(t.Context(), 0, to, name)
			for _, sentinel := range failure.is {
				if !errors.Is(err, sentinel) || errors.Is(err, fs.ErrExist) || errors.Is(err, io.ErrNoProgress) != (to == 1) {
					t.Errorf("errors.Is is wrong about %v and %v", err, sentinel)
				}
			}
		}
	}
}

func TestACancelledTreeEnds(t *testing.T) {
	const size, runaway = 1000, 100_000
	ctx, cancel := context.WithCancel(t.Context())
	var begun, running atomic.Int64
	j := newJob(t, func(ctx context.Context, j *job, id int, _ string) error {
		running.Add(1)
		defer running.Add(-1)
		if count := begun.Add(1); count == size {
			cancel()
		} else if count > runaway {
			return nil
		}
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		var branches sync.WaitGroup
		for branch := range 2 {
			branches.Go(func() { _ = j.call(ctx, id, id+1+branch, "") })
		}
		branches.Wait()
		return nil
	})
	if err := j.call(ctx, 0, 1, ""); !errors.Is(err, context.Canceled) {
		t.Errorf("the root gave %v", err)
	}
	commtest.Until(t, "all calls end", func() bool { return running.Load() == 0 })
	if begun.Load() > runaway {
		t.Error("the tree outgrew its cancellation")
	}
}

func TestACallThatWasDetachedOutlivesItsParent(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	parentIsCancelled, outcome := make(chan struct{}), make(chan error)
	j := newJob(t, func(ctx context.Context, j *job, id int, _ string) error {
		if id == 2 {
			cancel()
			<-parentIsCancelled
			return ctx.Err()
		}
		context.AfterFunc(ctx, func() { close(parentIsCancelled) })
		outcome <- j.call(context.WithoutCancel(ctx), 1, 2, "")
		return nil
	})
	_ = j.call(ctx, 0, 1, "")
	if err := <-outcome; err != nil {
		t.Error(err)
	}
}

func TestDeathEndsBothDirections(t *testing.T) {
	started, cancelled := make(chan struct{}), make(chan struct{})
	j := newJob(t, func(ctx context.Context, j *job, id int, _ string) error {
		if id == 2 {
			return j.call(context.Background(), 2, 1, "")
		}
		close(started)
		<-ctx.Done()
		close(cancelled)
		return nil
	})
	go func() {
		<-started
		j.Fabric.Kill(2)
	}()
	if err := j.call(t.Context(), 0, 2, ""); err == nil || !strings.Contains(err.Error(), "locale 2 has gone") {
		t.Errorf("its caller got %v", err)
	}
	<-cancelled
}
