package tasklog

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/golaunch/golaunch/launcher/internal/plan/tasklist"
)

func listOf(lines []string) func() (tasklist.Task, error) {
	return tasklist.NewReader(strings.NewReader(strings.Join(lines, "\n")), nil).Next
}

// remaining returns the numbers of the tasks that a resume would run.
func remaining(t rapid.TB, log *Log, lines []string) (ids []int) {
	for next := log.Remaining(listOf(lines)); ; {
		task, err := next()
		if errors.Is(err, io.EOF) {
			return ids
		} else if err != nil {
			t.Fatal(err)
		}
		ids = append(ids, task.ID)
	}
}

func logWith(found ...success) *Log { return &Log{successes: newSuccesses(slices.Clone(found))} }

func TestEqualLinesResumeExactlyTheMissingNumbers(t *testing.T) {
	const count = 100_000 // enough for a search that is quadratic to be noticed
	var found []success
	var want []int
	for id := range count {
		if id%3 == 0 {
			want = append(want, id)
		} else {
			found = append(found, newSuccess("a", id))
		}
	}
	if got := remaining(t, logWith(found...), slices.Repeat([]string{"a"}, count)); !slices.Equal(got, want) {
		t.Errorf("%d tasks remain, want %d", len(got), len(want))
	}
}

func TestAnEditedListIsMatchedByText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SampledFrom([]string{"a", "b", "c"})
		lines := rapid.SliceOfN(text, 0, 12).Draw(t, "list")
		var found []success
		spare, exact := map[string]int{}, map[int]bool{}
		for _, line := range rapid.SliceOfN(text, 0, 12).Draw(t, "log") {
			id := rapid.IntRange(0, 14).Draw(t, "task")
			found = append(found, newSuccess(line, id))
			if id < len(lines) && lines[id] == line && !exact[id] {
				exact[id] = true
			} else {
				spare[line]++
			}
		}
		var want []int
		for id, line := range lines {
			if exact[id] {
				continue
			}
			if spare[line]--; spare[line] < 0 {
				want = append(want, id)
			}
		}
		if got := remaining(t, logWith(found...), lines); !slices.Equal(got, want) {
			t.Errorf("tasks %v remain, want %v", got, want)
		}
	})
}

func TestRemainingReadsAheadNoFurtherThanItMust(t *testing.T) {
	list, calls := listOf([]string{"new", "a", "b", "a", "c", "d"}), 0
	next := logWith(newSuccess("a", 3), newSuccess("d", 5)).Remaining(func() (tasklist.Task, error) { calls++; return list() })
	for _, want := range []struct{ id, calls int }{{0, 1}, {1, 4}, {2, 4}, {4, 5}} {
		if task, err := next(); err != nil || task.ID != want.id || calls != want.calls {
			t.Errorf("got task %d after %d reads, %v; want %+v", task.ID, calls, err, want)
		}
	}
}
