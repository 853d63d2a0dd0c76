package gpuinit

import (
	"io"
	"slices"
	"testing"
	"time"
)

func TestSummaryUsesNearestRankAndSkipsFailures(t *testing.T) {
	const ms = time.Millisecond
	r := round{start: time.Hour, results: []result{{Failure: "died"}}}
	for wait := 20 * ms; wait > 0; wait -= ms {
		r.results = append(r.results, result{End: r.start + wait, CPU: ms})
	}
	want := []string{"21", "20.0", "1.0", "10.0", "10.5", "19.0", "20.0", "20.0", "1.0", "9.5", "1"}
	if got := summarize(r).cells(1); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v for %v", got, want, columns)
	}
}

func TestCountsAreParsedStrictly(t *testing.T) {
	for _, procs := range []string{"0", "8x", "-1", "+1", "", "1,,2", "1,", "1.5", "0x10", "8193", "18446744073709551617"} {
		if _, err := parse([]string{"--procs", procs}, io.Discard); err == nil {
			t.Errorf("--procs %q was accepted", procs)
		}
	}
	o, err := parse([]string{"--procs", "256, 1,8", "--stage", "Context", "--format", "CSV"}, io.Discard)
	if err != nil || !slices.Equal(o.counts, []int{256, 1, 8}) || o.stage != stageContext || !o.csv {
		t.Errorf("got %+v, %v", o, err)
	}
}
