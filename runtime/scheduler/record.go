package scheduler

import (
	"cmp"
	"errors"

	"github.com/golaunch/golaunch/runtime/device"
)

var (
	errRecorded = errors.New("it was only recorded: wait for a task that replays its graph")
	errOutside  = errors.New("its After names a task outside the recording: put that in the After of the task that replays the graph")
)

// Record turns a set of tasks into a graph that costs far less to run again
// than submitting them would. On a GPU it is a CUDA graph.
//
// build calls add for each task. The futures that add returns serve only in the
// After of later calls. Nothing runs yet: each task's Run is called once, here,
// and may only launch and copy. Priorities have no effect within a graph.
//
// To run the graph, submit a task whose Run is the graph's Replay.
func (s *Scheduler) Record(build func(add func(Task) *Future)) (device.Graph, error) {
	var (
		steps   []device.Step
		index   = map[*Future]int{}
		mistake error
	)
	build(func(task Task) *Future {
		step := device.Step{Run: func(stream device.Stream) error {
			if task.Run == nil {
				return nil
			}
			if err := task.Run(stream); err != nil {
				return &taskError{name: task.Name, cause: err}
			}
			return nil
		}}
		for _, dependency := range task.After {
			if earlier, ok := index[dependency]; ok {
				step.After = append(step.After, earlier)
			} else if dependency != nil {
				mistake = cmp.Or(mistake, error(&taskError{name: task.Name, cause: errOutside}))
			}
		}
		f := &Future{name: task.Name}
		f.finish(errRecorded)
		index[f] = len(steps)
		steps = append(steps, step)
		return f
	})
	if mistake != nil {
		return nil, mistake
	}
	return s.pool.Device().Capture(steps)
}
