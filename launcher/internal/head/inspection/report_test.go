package inspection

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func text(locales []Locale) string {
	var out strings.Builder
	(&Report{locales}).WriteText(&out)
	return out.String()
}

func TestTheOddOnesOfAThousandComeFirst(t *testing.T) {
	locales := make([]Locale, 1000)
	for id := range locales {
		locales[id] = Locale{
			ID: id, Host: fmt.Sprint("n", id/8), PID: 100 + id, Program: "app", State: "running", CPUPercent: 95 + id%6, RSS: 100 << 20, OutputAge: new(60.0),
			Stack: []string{"main", "solve", "PMPI_Barrier", fmt.Sprint("spin", id%7)},
		}
	}
	locales[40].RSS = 3 << 30
	for _, id := range []int{613, 700} {
		locales[id].State, locales[id].CPUPercent, locales[id].WaitingIn = "blocked", 0, fmt.Sprintf("read(/nfs/part.%d)", id)
		locales[id].Stack = []string{"main", "solve", "load", "read"}
	}
	locales[3].Stack = []string{"main", "solve"}
	locales[4].Stack, locales[4].StackProblem = nil, "gdb is\ntracing it"
	for id := 8; id < 16; id++ {
		locales[id] = Locale{ID: id, Host: "n1", State: NoAnswer}
	}
	const want = `locales 0-3,5-7,16-999: main > solve
  locale 3: (in that function itself)
  locales 613,700: load > read
  locales 0-2,5-7,16-612,614-699,701-999: MPI_Barrier
No stack of locale 4: gdb is tracing it

LOCALES                      HOST     PID  PROGRAM  STATE      CPU      MEMORY  LAST OUTPUT  WAITING IN
40                           n5       140  app      running    99%      3.0G    1m0s ago     -
613,700                      n76 +1   -    app      blocked    0%       100M    1m0s ago     read(/nfs/part.*)
8-15                         n1       -    -        no answer  -        -       never        -
0-7,16-39,41-612,614-699,... (989)  n0 +123  -    app      running    95-100%  100M    1m0s ago     -
`
	words := func(text string) (lines []string) {
		for line := range strings.Lines(text) {
			lines = append(lines, strings.Join(strings.Fields(line), " "))
		}
		return lines
	}
	if diff := cmp.Diff(words(want), words(text(locales))); diff != "" {
		t.Error(diff)
	}
}

func TestAnyThousandLocalesFitAScreen(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		variety := 2 + random.IntN(1<<random.IntN(8))
		locales := make([]Locale, 1000)
		for id := range locales {
			locales[id] = Locale{ID: id, Host: "n", State: "sleeping", WaitingIn: fmt.Sprint("call", random.IntN(variety)), Stack: []string{"main"}}
			for range random.IntN(30) {
				locales[id].Stack = append(locales[id].Stack, fmt.Sprint("f", random.IntN(variety)))
			}
		}
		if got := text(locales); strings.Count(got, "\n") > 50 {
			t.Fatalf("seed %d:\n%s", seed, got)
		}
	}
}

func TestCallSitesAreNamedWhereTheyTellBranchesApart(t *testing.T) {
	var locales []Locale
	for id, site := range []CallSite{
		{"a.c:12", []string{"a+0x10"}},
		{"a.c:12", []string{"a+0x10"}},
		{"a.c:30", []string{"a+0x20"}},
		{"a.h:5", []string{"a+0x30"}}, // one line, inlined twice
		{"a.h:5", []string{"a+0x40"}},
		{"", []string{"a+0x50", "a+0x60", "a+0x70"}},
	} {
		locales = append(locales, Locale{ID: id, Stack: []string{"main", "sync", "pause"}, CalledFrom: []CallSite{{}, site, {Source: "b.c:1"}}})
	}
	const want = `locales 0-5: main
  locale 2: sync (from a.c:30) > pause
  locale 3: sync (from a.h:5, a+0x30) > pause
  locale 4: sync (from a.h:5, a+0x40) > pause
  locale 5: sync (from a+0x50) > pause
  locales 0-1: sync (from a.c:12) > pause
`
	if got := text(locales); !strings.HasPrefix(got, want) {
		t.Errorf("got\n%s", got)
	}
}
