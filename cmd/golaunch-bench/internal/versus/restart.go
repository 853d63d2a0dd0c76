package versus

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Restart is `golaunch-bench restart`.
func Restart(args []string) int {
	s := newSettings("restart", 20)
	locales := s.flags.Int("locales", 8, "the job's size")
	torchrun := s.flags.String("torchrun", "torchrun", "the torchrun to compare with")
	return s.main(args, func() []int { return []int{*locales} }, func(all []contender) error {
		size, restarts := strconv.Itoa(*locales), strconv.Itoa(s.runs)
		launchers := [][]string{append(all[0].argv(*locales, false), "--max-restarts", restarts)}
		if _, err := exec.LookPath(*torchrun); err == nil && s.hosts == "" {
			launchers = append(launchers, []string{*torchrun, "--nproc-per-node", size, "--max-restarts", restarts, "--no-python"})
		}
		fmt.Printf("%-9s %22s %22s\n", "launcher", "ms from the last exit", "ms from the crash")
		for i, launcher := range launchers {
			fromExit, fromCrash, err := s.timeRestarts(launcher, *locales)
			if err != nil {
				return err
			}
			fmt.Printf("%-9s %22.1f %22.1f\n", []string{ours, "torchrun"}[i], fromExit.median().Seconds()*1e3, fromCrash.median().Seconds()*1e3)
		}
		return nil
	})
}

// timeRestarts runs one job that crashes s.runs times. Each time is until the
// last locale of the next attempt runs.
func (s *settings) timeRestarts(launcher []string, locales int) (fromExit, fromCrash result, err error) {
	log, err := os.CreateTemp("", "golaunch-restarts")
	if err != nil {
		return fromExit, fromCrash, err
	}
	defer os.Remove(log.Name())
	defer log.Close()
	if _, err := s.timed(append(launcher, self(), CrashCommand, log.Name(), strconv.Itoa(locales), strconv.Itoa(s.runs)), nil); err != nil {
		return fromExit, fromCrash, err
	}
	for attempt := range s.runs {
		ends, starts := logged(log.Name(), "end", attempt), logged(log.Name(), "start", attempt+1)
		if len(ends) != locales || len(starts) != locales {
			return fromExit, fromCrash, fmt.Errorf("%s: at restart %d, %d of %d locales ended and %d started", launcher[0], attempt+1, len(ends), locales, len(starts))
		}
		fromExit.times = append(fromExit.times, slices.Max(starts)-slices.Max(ends))
		fromCrash.times = append(fromCrash.times, slices.Max(starts)-slices.Min(ends))
	}
	return fromExit, fromCrash, nil
}

// logged returns the times at which an attempt's locales logged an event.
func logged(path, event string, attempt int) (times []time.Duration) {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if rest, found := strings.CutPrefix(line, fmt.Sprint(event, " ", attempt, " ")); found {
			at, _ := strconv.ParseInt(strings.TrimSpace(rest), 10, 64)
			times = append(times, time.Duration(at))
		}
	}
	return times
}

// CrashCommand is the hidden command that runs Crash.
const CrashCommand = "crash-and-log"

// Crash is a locale that logs its start and end to FILE. Once all COUNT have
// started, the first one fails, in each attempt before number LAST.
func Crash(args []string) int {
	if len(args) != 3 {
		return 2
	}
	count, _ := strconv.Atoi(args[1])
	last, _ := strconv.Atoi(args[2])
	attempt, _ := strconv.Atoi(cmp.Or(os.Getenv("GOLAUNCH_ATTEMPT"), os.Getenv("TORCHELASTIC_RESTART_COUNT")))
	log, err := os.OpenFile(args[0], os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return 2
	}
	defer log.Close()
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	fmt.Fprintln(log, "start", attempt, time.Now().UnixNano())
	if attempt == last {
		return 0
	}
	if cmp.Or(os.Getenv("GOLAUNCH_LOCALE_ID"), os.Getenv("RANK")) == "0" {
		for len(logged(args[0], "start", attempt)) < count {
			time.Sleep(5 * time.Millisecond)
		}
	} else {
		<-terminated
	}
	fmt.Fprintln(log, "end", attempt, time.Now().UnixNano())
	return 1
}
