package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// quickTests are the end-to-end tests of `make test`. Every other one counts as
// slow, and is left to `make test-all`. A quick test boots no cluster or guest.
var quickTests = []string{
	"TestCLI",
	"TestDocsCommandsParse",
	"TestDocsLinksLeadSomewhere",
	"TestFarm",
	"TestFaults",
	"TestLocalesGetWhatTheDryRunShows",
	"TestAPromptShowsAndIsAnswered",
	"TestAnInteractiveLocaleFollowsSizeStopAndRestart",
	"TestTheSlowTestsAreCounted",
}

// quickPrograms are all that is built for the quick tests.
var quickPrograms = []string{"./cmd/golaunch", "./internal/e2e/worker"}

// onlyVariable is "quick" or "slow" to run only those tests. Without it, all run.
const onlyVariable = "GOLAUNCH_TEST_ONLY"

// selectTests applies onlyVariable, unless -run or -skip has made a choice.
func selectTests() error {
	if flagValue("test.run") != "" || flagValue("test.skip") != "" {
		return nil
	}
	quick := "^(" + strings.Join(quickTests, "|") + ")$"
	switch only := os.Getenv(onlyVariable); only {
	case "":
		return nil
	case "quick":
		return flag.Set("test.run", quick)
	case "slow":
		return flag.Set("test.skip", quick)
	default:
		return fmt.Errorf("%s is %q; use quick or slow, or unset it", onlyVariable, only)
	}
}

func flagValue(name string) string { return flag.Lookup(name).Value.String() }

// TestTheSlowTestsAreCounted makes a quick run say what it has left out.
func TestTheSlowTestsAreCounted(t *testing.T) {
	all := strings.Fields(string(must(exec.Command(os.Args[0], "-test.list=^Test").Output())(t)))
	for _, name := range quickTests {
		if !slices.Contains(all, name) {
			t.Errorf("%s is named as quick, but there is no such test", name)
		}
	}
	if os.Getenv(onlyVariable) == "quick" {
		t.Skipf("%d end-to-end tests are slow, and left to make test-all", len(all)-len(quickTests))
	}
}
