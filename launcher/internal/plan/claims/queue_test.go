package claims

import (
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golaunch/golaunch/internal/contract"
	"github.com/golaunch/golaunch/partition"
	"github.com/golaunch/golaunch/topology"
)

// line is the jobs of one node with four cores. Its tests run on synctest's clock.
type line struct {
	t       *testing.T
	dir     string
	node    *topology.Node
	waiters sync.WaitGroup
}

func inLine(t *testing.T, test func(*testing.T, *line)) {
	synctest.Test(t, func(t *testing.T) {
		node, _, _ := topology.Load("core:4")
		l := &line{t: t, dir: t.TempDir(), node: node}
		// The clock stops when the test returns, and a waiter may be asleep on a busy folder.
		t.Cleanup(l.waiters.Wait)
		test(t, l)
	})
}

type waitingJob struct {
	*Part
	answers chan Answer
}

func (l *line) order(ticket Ticket, cores int) *Order {
	request := partition.NodeRequest{Request: partition.Request{CoresPerLocale: cores}, Partitions: 1, Locales: 1}
	return &Order{Request: request, Dir: l.dir, Ticket: ticket}
}

func (l *line) join(ticket Ticket, cores int) *waitingJob {
	answer, part := l.order(ticket, cores).Take(l.node)
	job := &waitingJob{part, make(chan Answer, 1)}
	l.t.Cleanup(part.Release)
	l.waiters.Go(func() {
		for ; answer.Busy; answer = part.Retry() {
			part.Await()
		}
		job.answers <- answer
	})
	return job
}

func (l *line) expectRunning(jobs []*waitingJob, want ...bool) {
	l.t.Helper()
	time.Sleep(time.Second)
	var got []bool
	for _, job := range jobs {
		got = append(got, len(job.answers) > 0)
	}
	if !slices.Equal(got, want) {
		l.t.Fatalf("running: %v, want %v", got, want)
	}
}

func TestTheFirstToComeIsServedFirst(t *testing.T) {
	inLine(t, func(t *testing.T, l *line) {
		holder := l.join("1", 3)
		// The last has the earlier ticket of the two small ones. Either would fit now.
		jobs := []*waitingJob{l.join("2", 4), l.join("4", 2), l.join("3", 3)}
		l.expectRunning(jobs, false, false, false)
		holder.Release()
		l.expectRunning(jobs, true, false, false)
		jobs[0].Release()
		l.expectRunning(jobs, true, false, true)
		jobs[2].Release()
		l.expectRunning(jobs, true, true, true)
		for _, job := range jobs {
			if answer := <-job.answers; answer.Warning != "" {
				t.Error(answer.Warning)
			}
		}
		jobs[1].Release()
		if left, _ := os.ReadDir(l.dir); len(left) > 0 {
			t.Errorf("%s is left behind", left[0].Name())
		}
	})
}

func TestASmallJobWaitsOnlyForALivingOneAhead(t *testing.T) {
	inLine(t, func(t *testing.T, l *line) {
		l.join("1", 3)
		_, large := l.order("2", 4).Take(l.node)
		small := []*waitingJob{l.join("3", 1)}
		l.expectRunning(small, false)
		large.claim.file.Close() // as its death would
		l.expectRunning(small, true)
		if held := (<-small[0].answers).Held.CPUs; held.Len() != 3 {
			t.Errorf("it plans around CPUs %s", held)
		}
	})
}

func TestWhoDoesNotWait(t *testing.T) {
	inLine(t, func(t *testing.T, l *line) {
		l.join("1", 4)
		l.join("2", 4)
		dryRun := l.order("3", 1)
		dryRun.DryRun = true
		elsewhere := &topology.Node{Cores: []topology.Core{{CPUs: topology.NewCPUSet(9)}}}
		for name, c := range map[string]struct {
			order   *Order
			node    *topology.Node
			warning string
		}{
			"no ticket":    {l.order("", 1), l.node, "shares CPU"},
			"too large":    {l.order("3", 5), l.node, ""},
			"a dry run":    {dryRun, l.node, "would wait"},
			"other CPUs":   {l.order("3", 1), elsewhere, ""},
			"the same job": {l.order("1", 1), l.node, "shares CPU"},
		} {
			answer, part := c.order.Take(c.node)
			if part.Release(); answer.Busy || !strings.Contains(answer.Warning, c.warning) {
				t.Errorf("%s: %+v", name, answer)
			}
		}
	})
}

func TestAJobInsideAnotherPassesThoseThatWaitForTheOuterOne(t *testing.T) {
	if os.Getppid() <= 1 {
		t.Skip("the test has no parent to stand in for the outer job")
	}
	t.Setenv(contract.EnvLocaleID, "")
	inLine(t, func(t *testing.T, l *line) {
		outer := newClaim(l.dir)
		defer outer.Release()
		err := os.Mkdir(outer.folder, 0o700)
		folder, openErr := os.Open(outer.folder)
		if err = errors.Join(err, openErr, outer.write(folder, &record{PID: os.Getppid(), CPUs: l.node.CPUs()}), folder.Close()); err != nil {
			t.Fatal(err)
		}
		l.expectRunning([]*waitingJob{l.join("1", 1)}, false)
		os.Setenv(contract.EnvLocaleID, "0")
		if answer, part := l.order("2", 1).Take(l.node); answer.Busy {
			t.Error("the inner job waits for one that waits for it")
		} else {
			part.Release()
		}
	})
}

func TestCapacity(t *testing.T) {
	node, _, _ := topology.Load("core:4")
	for cores, want := range map[int]int{1: 4, 2: 2, 3: 1, 5: 0} {
		if got := new(line).order("", cores).Capacity(node); got != want {
			t.Errorf("%d jobs of %d cores fit, want %d", got, cores, want)
		}
	}
}

func TestLaunchesTakeWhicheverSlurmNodeFallsFree(t *testing.T) {
	inLine(t, func(t *testing.T, l *line) {
		join := func(ticket Ticket, whole bool) *Turn {
			turn := (&NodeOrder{SlurmJob: "1", Candidates: []string{"a", "b"}, Count: 1, WholeNodes: whole, Dir: l.dir}).Join(ticket, "kind")
			t.Cleanup(turn.Release)
			return turn
		}
		expect := func(turn *Turn, node int, wantStall bool) {
			t.Helper()
			stalled := false
			if err := turn.Await(func() { stalled = true }); err != nil || turn.Chosen[0] != node || stalled != wantStall {
				t.Fatalf("launch %s got node %v, stalled: %v, %v", turn.ticket, turn.Chosen, stalled, err)
			}
			turn.Entered([]int{2})
		}
		turns := []*Turn{join("1", false), join("2", false), join("3", false), join("4", false)}
		for i, turn := range turns {
			expect(turn, i%2, false) // the last two wait only for the first two to start
		}
		fifth, whole, behind := join("5", false), join("6", true), join("7", false)
		time.AfterFunc(time.Second, turns[3].Release)
		expect(fifth, 1, true)
		turns[0].Release()
		time.AfterFunc(time.Second, behind.Release)
		if err := behind.Await(func() {}); !errors.Is(err, ErrReleased) {
			t.Errorf("a launch passed one that waits for a whole node: %v", err)
		}
		turns[2].Release()
		expect(whole, 0, true)
	})
}
