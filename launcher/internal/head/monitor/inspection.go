package monitor

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/head/control"
	"github.com/golaunch/golaunch/launcher/internal/head/inspection"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// answerPatience is how long a node has to answer, not counting its stacks.
const answerPatience = 1500 * time.Millisecond

// gathering collects the nodes' answers to one wire.Inspect.
type gathering struct {
	answers chan answer // has room for them all
}

type answer struct {
	node    int
	message wire.Monitor
}

// deliver drops an answer to an inspection that is over.
func (i *gathering) deliver(node int, m wire.Monitor) {
	if i == nil {
		return
	}
	select {
	case i.answers <- answer{node, m}:
	default:
	}
}

// Size is the job's size, for --ps.
func (j *Job) Size() control.Size {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.layout == nil {
		return control.Size{}
	}
	return control.Size{Locales: j.layout.plan.Locales, Nodes: len(j.layout.plan.Nodes)}
}

// Inspect asks every node what its locales are doing.
func (j *Job) Inspect(ctx context.Context, stacks bool) (*inspection.Report, error) {
	j.mu.Lock()
	if j.attempt == nil {
		j.mu.Unlock()
		return nil, errors.New("it is still waiting for its nodes, and has started no locale")
	}
	if j.attempt.ended {
		j.mu.Unlock()
		return nil, errors.New("its locales have ended, and it is waiting for its output to be read")
	}
	j.serial++
	l, send, request := j.layout, j.attempt.send, &wire.Inspect{Serial: j.serial, Stacks: stacks}
	pending := &gathering{make(chan answer, 2*len(l.plan.Nodes))}
	j.inspections[request.Serial] = pending
	j.mu.Unlock()
	defer func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		delete(j.inspections, request.Serial)
	}()

	report := l.emptyReport()
	for node := range l.plan.Nodes {
		send(node, request)
	}
	return report, pending.gather(ctx, l, report, stacks)
}

func (l *layout) emptyReport() *inspection.Report {
	report := &inspection.Report{Locales: make([]inspection.Locale, l.plan.Locales)}
	for node, plan := range l.plan.Nodes {
		for _, id := range plan.IDs {
			report.Locales[id] = inspection.Locale{ID: id, Host: l.hosts[node], State: inspection.NoAnswer}
			if age, wrote := l.output.Age(id); wrote {
				report.Locales[id].OutputAge = new(age.Round(time.Millisecond).Seconds())
			}
		}
	}
	return report
}

// gather waits briefly for every node's states, and then for the stacks of
// those nodes that have answered.
func (i *gathering) gather(ctx context.Context, l *layout, report *inspection.Report, stacks bool) error {
	statesDue, stacksDue := time.After(answerPatience), time.After(answerPatience+wire.StackTimeout)
	owedStates, owedStacks := len(l.plan.Nodes), 0
	for (owedStates > 0 && statesDue != nil) || owedStacks > 0 {
		select {
		case a := <-i.answers:
			switch m := a.message.(type) {
			case *wire.States:
				if owedStates--; stacks {
					owedStacks++
				}
				report.AddStates(l.plan.Nodes[a.node].IDs, m.Locales, stacks)
			case *wire.Stacks:
				owedStacks--
				report.AddStacks(m.Locales)
			}
		case <-statesDue:
			statesDue = nil
		case <-stacksDue:
			return nil
		case <-ctx.Done():
			return errors.New("its job has ended")
		}
	}
	return nil
}

// PrintInspection writes an inspection to the job's stderr, unless ctx ends first.
func (j *Job) PrintInspection(ctx context.Context) {
	if report, err := j.Inspect(ctx, j.Stacks); err == nil {
		var text bytes.Buffer
		if report.WriteText(&text); !j.Stacks {
			text.WriteString("Add --stacks to see which function each locale is in.\n")
		}
		_, _ = j.layout.output.Write(text.Bytes())
	}
}
