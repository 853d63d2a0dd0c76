package monitor

import (
	"context"
	"errors"

	"github.com/golaunch/golaunch/launcher/internal/head/inspection"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// question is what an inspection asks.
type question struct {
	about  wire.Run // or wire.NoRun, for all
	stacks bool
}

// look is an inspection that is under way.
type look struct {
	done   chan struct{}
	report *inspection.Report // for reading only
	err    error
}

// share joins a look at the same question, or else takes one. A look for each
// asker would slow the nodes until they seemed not to answer.
func (j *Job) share(ctx context.Context, asked question) (*inspection.Report, error) {
	j.mu.Lock()
	if j.attempt != nil { // a job has one run to ask about, by whatever name
		asked.about = j.attempt.run.Run
	}
	l, joined := j.looks[asked]
	if !joined {
		l = &look{done: make(chan struct{})}
		j.looks[asked] = l
	}
	j.mu.Unlock()
	if !joined {
		l.report, l.err = j.inspect(ctx, asked.about, asked.stacks)
		j.mu.Lock()
		delete(j.looks, asked)
		j.mu.Unlock()
		close(l.done)
	}
	select {
	case <-l.done:
		return l.report, l.err
	case <-ctx.Done():
		return nil, errors.New("its job has ended")
	}
}
