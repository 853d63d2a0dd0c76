package gpuinit

import (
	"slices"
	"time"
)

// summary describes the processes of one round that succeeded. Each one's time
// runs from the common start.
type summary struct {
	procs, failed                 int
	wall                          time.Duration // until the last report, a failure's too
	min, p50, mean, p95, p99, max time.Duration
	cpu, blocked                  time.Duration // means
	exit                          time.Duration
}

func summarize(r round) summary {
	s := summary{procs: len(r.results), exit: r.exit}
	var waits []time.Duration
	for _, result := range r.results {
		wait := result.End - r.start
		s.wall = max(s.wall, wait)
		if result.Failure != "" {
			s.failed++
			continue
		}
		waits = append(waits, wait)
		s.mean += wait
		s.cpu += result.CPU
		s.blocked += max(0, wait-result.CPU) // threads can use more CPU time than passes
	}
	if n := time.Duration(len(waits)); n > 0 {
		slices.Sort(waits)
		s.mean, s.cpu, s.blocked = s.mean/n, s.cpu/n, s.blocked/n
		s.min, s.max = waits[0], waits[n-1]
		s.p50, s.p95, s.p99 = nearestRank(waits, 50), nearestRank(waits, 95), nearestRank(waits, 99)
	}
	return s
}

// nearestRank is the smallest value that percent of the values do not exceed.
func nearestRank(sorted []time.Duration, percent int) time.Duration {
	return sorted[(len(sorted)*percent+99)/100-1]
}
