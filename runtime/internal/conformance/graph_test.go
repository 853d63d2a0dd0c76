package conformance

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/golaunch/golaunch/runtime/device"
	"github.com/golaunch/golaunch/runtime/scheduler"
)

type adder = func(task) *scheduler.Future

func (r *rig) record(s *scheduler.Scheduler, build func(adder)) device.Graph {
	graph, err := s.Record(build)
	r.ok(err)
	r.closing(graph.Close)
	return graph
}

// Tasks mix random pairs of cells. Each follows the last users of its two
// cells, so a missing edge changes the result.
func TestRandomGraphsMatchASequentialRun(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		const cellCount, tasks, replays = 12, 200, 3
		memory, s := r.alloc(8*cellCount), r.scheduler(0)
		cell := func(i int) device.Buffer { return memory.Slice(8*i, 8*i+8) }
		for seed := range uint64(5) {
			want := make([]int64, cellCount)
			r.ok(device.Write(r.Context(), r.dev, memory, want))
			var model []func()
			build := func(add adder) *scheduler.Future {
				model = nil
				random, lastUser := rand.New(rand.NewPCG(seed, 0)), make(futures, cellCount)
				for i := range int64(tasks) {
					pair := random.Perm(cellCount)
					to, from := pair[0], pair[1]
					next := task{Priority: random.Int(), After: futures{lastUser[to], lastUser[from]}}
					switch random.IntN(8) {
					case 0: // a join
					case 1:
						next.Run = func(s device.Stream) error { return s.Copy(cell(to), cell(from)) }
						model = append(model, func() { want[to] = want[from] })
					default:
						next.Run = r.launch("mix", cell(to), cell(from), device.Value(i))
						model = append(model, func() { want[to] = mix(want[to], want[from], i) })
					}
					lastUser[to] = add(next)
					lastUser[from] = lastUser[to]
				}
				return add(task{After: lastUser})
			}
			graph := r.record(s, func(add adder) { build(add) })
			submitted := build(func(next task) *scheduler.Future { return s.Submit(r.Context(), next) })
			var all futures
			for range replays { // with no order among them, since replays never overlap
				all = append(all, s.Submit(r.Context(), task{After: futures{submitted}, Run: graph.Replay}))
			}
			r.ok(s.Submit(r.Context(), task{After: all}).Wait(r.Context()))
			for _, step := range slices.Repeat(model, 1+replays) {
				step()
			}
			got := make([]int64, cellCount)
			r.ok(device.Read(r.Context(), r.dev, got, memory))
			if !slices.Equal(got, want) {
				r.Fatalf("seed %d: got %v, want %v", seed, got, want)
			}
		}
	})
}

func TestRecordingRefusesWhatAGraphCannotHold(t *testing.T) {
	onEachDevice(t, func(r *rig) {
		event, s := r.event(), r.scheduler(0)
		for want, bad := range map[string]task{
			"outside the recording":    {After: futures{s.Submit(r.Context(), task{})}},
			"only launches and copies": {Run: func(s device.Stream) error { return s.Sync(r.Context()) }},
			"recording a graph":        {Run: func(s device.Stream) error { return s.Record(event) }},
			`task "bad": broken`:       {Name: "bad", Run: func(device.Stream) error { return errBroken }},
		} {
			_, err := s.Record(func(add adder) { add(task{Run: r.launch("empty")}); add(bad) })
			r.says(err, want)
		}
		_, err := r.dev.Capture([]device.Step{{After: []int{0}, Run: r.launch("empty")}})
		r.says(err, "not an earlier one")

		graph := r.record(s, func(add adder) { r.says(add(task{}).Wait(r.Context()), "only recorded") })
		r.ok(s.Submit(r.Context(), task{Run: graph.Replay}).Wait(r.Context()))
		r.ok(graph.Close())
		r.is(s.Submit(r.Context(), task{Run: graph.Replay}).Wait(r.Context()), device.ErrClosed)
	})
}
