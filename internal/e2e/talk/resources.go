package main

import (
	"fmt"
	"os"
	"path/filepath"
	goruntime "runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/dist"
)

func init() {
	endings["flat"] = flat
	endings["idle"] = idle
	endings["neighbours"] = neighbours
	endings["traced"] = func() {
		check(runtime.Send(ctx, l, next(), 0, []int{1}))
		must(runtime.Recv(ctx, l, previous(), 0, []int{1}))
		must(greet.On(ctx, l, next(), ""))
		check(l.Barrier(ctx))
	}
	endings["waiting"] = waiting
	endings["holding"] = func() {
		must(dist.NewArray[int64](ctx, l, 1<<20))
		check(os.WriteFile(fmt.Sprint("ready.", l.ID), nil, 0o600))
		time.Sleep(time.Hour)
	}
}

// waiting leaves each of five locales in another wait, for an inspection.
func waiting() {
	switch l.ID {
	case 0:
		must(runtime.Recv(ctx, l, 3, 7, []int{}))
	case 1:
		must(runtime.AllReduce(ctx, l, 1, runtime.Sum))
	case 2:
		must(stuck.On(ctx, l, 0, nothing{}))
	case 3:
		_, _, err := runtime.RecvAny[int](ctx, l, -2)
		check(err)
	default:
		_, _ = runtime.Recv(briefly(), l, 0, 0, []int{})
		time.Sleep(time.Hour)
	}
}

// statusNumber reads a line of a status file in /proc.
func statusNumber(path, name string) int {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(path))), "\n"+name+":")
	return must(strconv.Atoi(strings.Fields(rest)[0]))
}

func residentKilobytes() int {
	debug.FreeOSMemory()
	return statusNumber("/proc/self/status", "VmRSS")
}

// flat runs TALK_ROUNDS collectives, and watches this locale and its agent.
func flat() {
	rounds := must(strconv.Atoi(os.Getenv("TALK_ROUNDS")))
	agent := fmt.Sprintf("/proc/%d/status", os.Getppid())
	run := func(rounds int) (own, agents int) {
		for i := range rounds {
			var first int
			if i%4 == 0 || os.Getenv("TALK_NODES") != "" { // a value that travels as messages, or fills a PMI value
				first = must(runtime.Broadcast(ctx, l, 0, [500]int{i}))[0]
			} else {
				first = must(runtime.AllReduce(ctx, l, i+l.ID, runtime.Min))
			}
			expect(first == i, "a result is wrong")
		}
		return residentKilobytes(), statusNumber(agent, "VmRSS")
	}
	ownBefore, agentBefore := run(max(rounds/10, 500))
	own, agents := run(rounds)
	fmt.Fprintf(os.Stderr, "locale %d: %d to %d kB; its agent: %d to %d kB\n", l.ID, ownBefore, own, agentBefore, agents)
	expect(own < ownBefore+2048 && agents < agentBefore+4096, "memory grew")
}

// idle counts how often the threads wake while the locale waits. One that polled
// would be woken, or preempted, hundreds of times.
func idle() {
	const limit = 60
	switches := func() (count int) {
		for _, status := range must(filepath.Glob("/proc/self/task/*/status")) {
			count += statusNumber(status, "voluntary_ctxt_switches") + statusNumber(status, "nonvoluntary_ctxt_switches")
		}
		return count
	}
	must(greet.OnAll(ctx, l, ""))
	check(l.Barrier(ctx))
	measured := make(chan int)
	go func() {
		goruntime.GC()
		time.Sleep(500 * time.Millisecond)
		count := limit
		// An idle locale can have one busy second. One that polls has no quiet second.
		for try := 0; try < 4 && count >= limit; try++ {
			before := switches()
			time.Sleep(time.Second)
			count = switches() - before
		}
		time.Sleep(500 * time.Millisecond)
		check(runtime.Send(ctx, l, next(), 0, []int{}))
		measured <- count
	}()
	must(runtime.Recv(ctx, l, previous(), 0, []int{}))
	count := <-measured
	expect(count < limit, "the threads were switched %d times", count)
	check(l.Barrier(ctx))
}

// neighbours checks that rings exist only for the peers that were talked to.
func neighbours() {
	check(l.Barrier(ctx))
	check(runtime.Send(ctx, l, next(), 0, make([]byte, 1<<20)))
	must(runtime.Recv(ctx, l, previous(), 0, make([]byte, 1<<20)))
	check(l.Barrier(ctx))
	maps := string(must(os.ReadFile("/proc/self/maps")))
	rings := strings.Count(maps, "memfd:golaunch")
	expect(l.ID == 0 || rings <= 2*3+1, "there are %d segments for 3 peers and a board", rings)
	expect(!strings.Contains(maps, "libucp"), "UCX is loaded on one node")
	fmt.Fprintf(os.Stderr, "locale %d: %d rings, %d kB\n", l.ID, rings, residentKilobytes())
	check(l.Barrier(ctx))
}
