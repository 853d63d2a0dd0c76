package versus

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"
)

// Launch is `golaunch-bench launch`.
func Launch(args []string) int {
	s := newSettings("launch", 30)
	sizes := s.flags.IntSlice("locales", []int{8, 64, 256}, "job sizes")
	return s.main(args, func() []int { return *sizes }, func(contenders []contender) (problem error) {
		fmt.Printf("%7s  %-9s %10s %7s  %s\n", "locales", "launcher", "median ms", "failed", "time against")
		for _, size := range *sizes {
			results := s.race(contenders, func(c contender) (time.Duration, error) {
				return s.timed(c.argv(size, false, "/bin/true"), nil)
			})
			base := reference(results)
			for _, r := range results {
				fmt.Printf("%7d  %-9s %10.1f %7d  %.2f x %s\n", size, r.name, r.median().Seconds()*1e3, r.failed, r.median().Seconds()/base.median().Seconds(), base.name)
			}
			problem = cmp.Or(problem, ourProblem(results))
		}
		return problem
	})
}

// SpawnCommand is the hidden command that runs Spawn.
const SpawnCommand = "spawn-loop"

// Spawn starts COUNT copies of a program and waits for them, and does nothing
// else: the floor for any launcher.
func Spawn(args []string) int {
	if len(args) < 2 {
		return 2
	}
	copies, _ := strconv.Atoi(args[0])
	attr := &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}}
	for range copies {
		if _, err := syscall.ForkExec(args[1], args[1:], attr); err != nil {
			fmt.Fprintf(os.Stderr, "cannot run %s: %v\n", args[1], err)
			return 1
		}
	}
	for range copies {
		var status syscall.WaitStatus
		if _, err := syscall.Wait4(-1, &status, 0, nil); err != nil || status != 0 {
			return 1
		}
	}
	return 0
}
