package versus

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"time"
)

// farms is what the parts of `golaunch-bench tasks` share.
type farms struct {
	*settings
	files      *taskFiles
	partitions int // of a farm with no -nl; the peers run as many tasks at once
}

// Tasks is `golaunch-bench tasks`.
func Tasks(args []string) int {
	f := &farms{settings: newSettings("tasks", 5)}
	f.flags.Lookup("only").Usage = "run only these of golaunch, other, xargs, parallel and srun"
	parts := f.flags.StringSlice("parts", []string{"rate", "busy", "long"}, "what to measure")
	short := f.flags.Int("rate-tasks", 2000, "tasks in each run of the rate; parallel gets a quarter, and srun a twentieth")
	rounds := f.flags.Int("busy-tasks", 30, "tasks of 100 ms for each partition")
	long := f.flags.Int("tasks", 20000, "tasks of the long run, which has no timeout")
	f.installed = f.taskRunners
	return f.main(args, func() []int { return []int{*short, *rounds, *long} }, func(runners []contender) (err error) {
		if f.partitions, err = f.countPartitions(); err != nil {
			return err
		}
		if f.files, err = newTaskFiles(); err != nil {
			return err
		}
		defer f.files.remove()
		for _, part := range *parts {
			switch part {
			case "rate":
				err = f.reportRate(runners, *short)
			case "busy":
				err = f.reportBusy(runners, *rounds*f.partitions)
			case "long":
				err = f.reportLongRun(*long)
			default:
				err = fmt.Errorf("unknown part %q; use rate, busy or long", part)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// farm returns the command of a farm that keeps a log.
func (f *farms) farm(golaunch string) []string {
	return append(f.onHosts(golaunch), "--tasks", f.files.list, "--task-log", f.files.log)
}

func (f *farms) onHosts(golaunch string) []string {
	if f.hosts == "" {
		return []string{golaunch, "-q"}
	}
	return []string{golaunch, "-q", "--hosts", f.hosts}
}

// taskRunners returns the installed ways to give each line of the list to /bin/sh.
func (f *farms) taskRunners() []contender {
	all := []contender{{name: ours, command: func(string) []string { return f.farm(f.golaunch) }}}
	if f.other != "" {
		all = append(all, contender{name: "other", command: func(string) []string { return f.farm(f.other) }})
	}
	xargs := func(name string, before ...string) contender {
		return contender{name: name, command: func(atOnce string) []string {
			return slices.Concat([]string{"xargs", "-a", f.files.list, "-d", `\n`, "-n1", "-P", atOnce}, before, []string{"/bin/sh", "-c"})
		}}
	}
	all = append(all, xargs("xargs"))
	if _, err := exec.LookPath("parallel"); err == nil {
		all = append(all, contender{name: "parallel", command: func(atOnce string) []string {
			return []string{"env", "PARALLEL_SHELL=/bin/sh", "parallel", "-j", atOnce, "--joblog", f.files.log, "-a", f.files.list}
		}})
	}
	if os.Getenv("SLURM_JOB_ID") != "" && f.hosts == "" {
		all = append(all, xargs("srun", "srun", "--quiet", "-N1", "-n1", "--exact"))
	}
	return all
}

func (f *farms) countPartitions() (int, error) {
	argv := append(f.onHosts(f.golaunch), "--tasks", os.DevNull, "--dry-run", "--format", "json")
	dryRun := exec.Command(argv[0], argv[1:]...)
	dryRun.Stderr = os.Stderr
	text, err := dryRun.Output()
	var plan struct{ Locales []struct{} }
	if err = cmp.Or(err, json.Unmarshal(text, &plan)); err != nil {
		return 0, fmt.Errorf("the dry run of a farm failed: %w", err)
	}
	return len(plan.Locales), nil
}

// runTasks times one run. For golaunch, it checks that the log shows every task.
func (f *farms) runTasks(c contender, command string, count int) (time.Duration, []loggedTask, error) {
	if err := f.files.prepare(command, count); err != nil {
		return 0, nil, err
	}
	took, err := f.timed(c.argv(f.partitions, false), nil)
	if err != nil || c.name != ours {
		return took, nil, err
	}
	logged, err := f.files.readLog(count)
	return took, logged, err
}

func (f *farms) reportRate(runners []contender, count int) error {
	// The slow ones get fewer, so that the runs take about as long.
	tasksOf := func(name string) int {
		return max(count/cmp.Or(map[string]int{"parallel": 4, "srun": 20}[name], 1), f.partitions)
	}
	results := f.race(runners, func(c contender) (time.Duration, error) {
		took, _, err := f.runTasks(c, "true", tasksOf(c.name))
		return took, err
	})
	rate := func(r result) float64 { return float64(tasksOf(r.name)) / r.median().Seconds() }
	fmt.Printf("tasks that do nothing, %d at a time\n%-9s %7s %9s %7s  %s's rate against it\n", f.partitions, "runner", "tasks", "a second", "failed", results[0].name)
	for _, r := range results {
		fmt.Printf("%-9s %7d %9.0f %7d  %.2f x\n", r.name, tasksOf(r.name), rate(r), r.failed, rate(results[0])/rate(r))
	}
	fmt.Println()
	return ourProblem(results)
}

func (f *farms) reportBusy(runners []contender, count int) error {
	const nap = 100 * time.Millisecond
	var shares []float64 // of each of golaunch's runs, by its log
	results := f.race(runners, func(c contender) (time.Duration, error) {
		took, logged, err := f.runTasks(c, "sleep "+strconv.FormatFloat(nap.Seconds(), 'f', -1, 64)+" #", count)
		if len(logged) > 0 {
			shares = append(shares, totalSeconds(logged)/(took.Seconds()*float64(f.partitions)))
		}
		return took, err
	})
	fmt.Printf("%d tasks that sleep for %v, %d at a time\n%-9s %7s  %s\n", count, nap, f.partitions, "runner", "failed", "share of the whole launch")
	for _, r := range results {
		fmt.Printf("%-9s %7d  %.1f%% asleep", r.name, r.failed, 100*float64(count)*nap.Seconds()/(r.median().Seconds()*float64(f.partitions)))
		if slices.Sort(shares); r.name == ours && len(shares) > 0 {
			fmt.Printf(", and %.1f%% in a task by the log", 100*shares[len(shares)/2])
		}
		fmt.Println()
	}
	fmt.Println()
	return ourProblem(results)
}

func (f *farms) reportLongRun(count int) error {
	const parts = 10
	if count < 2*parts {
		return errors.New("the long run needs --tasks 20 or more")
	}
	if err := f.files.prepare("true", count); err != nil {
		return err
	}
	took, peak, err := runWithPeakMemory(f.farm(f.golaunch))
	if err != nil {
		return err
	}
	logged, err := f.files.readLog(count)
	if err != nil {
		return err
	}
	fmt.Printf("%d tasks in %.1f s, with a peak of %.1f MB in the launcher\ntasks a second in each tenth:", count, took.Seconds(), float64(peak)/1e6)
	slices.SortFunc(logged, func(a, b loggedTask) int { return a.Started.Compare(b.Started) })
	for part := range parts {
		first, last := part*(count-1)/parts, (part+1)*(count-1)/parts
		fmt.Printf(" %.0f", float64(last-first)/logged[last].Started.Sub(logged[first].Started).Seconds())
	}
	fmt.Println()
	return nil
}

// runWithPeakMemory reads the peak from /proc, since the one that wait gives
// covers the process's children too.
func runWithPeakMemory(argv []string) (took time.Duration, bytes int, err error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stderr = os.Stderr
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return 0, 0, err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for tick := time.Tick(20 * time.Millisecond); ; {
		select {
		case err := <-ended:
			return time.Since(start), bytes, err
		case <-tick:
			bytes = max(bytes, number(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid), "VmHWM:")*1024)
		}
	}
}
