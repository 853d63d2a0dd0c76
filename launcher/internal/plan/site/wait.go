package site

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/golaunch/golaunch/launcher/internal/base/exit"
	"github.com/golaunch/golaunch/launcher/internal/plan/claims"
	"github.com/golaunch/golaunch/launcher/internal/plan/hostlist"
)

// This file is --wait. In a Slurm job a launch first waits for nodes, before it
// has any agent. Then, anywhere, it waits for its part of each node.

// Claimants is the holders of a job's claims, one on each node. Each method asks
// all of them, and fails if the job ends first.
type Claimants interface {
	// Await returns when each has done claims.Part.Await.
	Await() error
	// Retry returns each one's answer to claims.Part.Retry, as JSON.
	Retry() ([]string, error)
}

// ownClaim is the claimant of a local job.
type ownClaim struct{ site *Site }

func (o ownClaim) Await() error {
	o.site.part.Await()
	return o.site.closed.Err()
}

func (o ownClaim) Retry() ([]string, error) {
	return []string{o.site.part.Retry().JSON()}, o.site.closed.Err()
}

// MayWait reports whether planning the job may wait for other jobs.
func (s *Site) MayWait() bool { return s.ticket != "" && s.claimsParts() && !s.options.DryRun }

func (s *Site) warnIfWaitIsIdle() {
	// In a Slurm job, a dry run on a topology takes no turn, though its launch would.
	takesTurn := s.turn != nil || s.slurmJob != nil && s.ignoresClaims()
	if o := &s.options; o.WaitForRoom && !o.WaitIsDefault && !takesTurn && !o.Request.Partial() {
		s.Warnings = append(s.Warnings, "--wait has no effect, since this job takes whole nodes and heeds no other; "+
			"ask for a part with --cores-per-locale, --gpus-per-locale or a shape such as -nl 1x2core")
	}
}

func (s *Site) sayWaiting(what string) {
	if !s.hasSaidWaiting && s.options.OnWait != nil {
		s.options.OnWait("waiting for " + what + "; without --wait, this job would share with your others")
	}
	s.hasSaidWaiting = true
}

// IsQueued reports whether AwaitNodes must return before the nodes are reached.
func (s *Site) IsQueued() bool { return s.turn.IsQueued() }

// AwaitNodes waits for the launch's turn at the Slurm job's nodes, and then sets
// Hosts and SrunCommand. Close ends the wait with an error.
func (s *Site) AwaitNodes() error {
	if err := s.turn.Await(func() { s.sayWaiting("room on the Slurm job's nodes") }); err != nil {
		return err
	}
	s.finishSlurmStep()
	return nil
}

// AwaitRoom returns once the job has its part of every node, and changes the
// survey to match. It does nothing unless the job waits. agents may be nil for a local job.
func (s *Site) AwaitRoom(survey *Survey, agents Claimants) error {
	if s.Method == Local {
		agents = ownClaim{s}
	}
	if busy := s.busyHosts(survey); len(busy) > 0 {
		// What cannot fit on one node must not first wait for another.
		if _, _, err := s.Plan(&Survey{Nodes: survey.Nodes}); err != nil {
			return err
		}
		s.turn.Stalled()
		s.sayWaiting("room on " + hostlist.Summary(busy))
	}
	// Between the two steps, a job that does not wait may have taken the room.
	for len(s.busyHosts(survey)) > 0 {
		if err := agents.Await(); err != nil {
			return err
		}
		answers, err := agents.Retry()
		if err != nil {
			return err
		}
		for node, answer := range answers {
			if survey.claimed[node], err = s.readClaim(node, answer); err != nil {
				return err
			}
		}
	}
	s.turn.Entered(s.capacities(survey))
	return nil
}

func (s *Site) readClaim(node int, text string) (answer claims.Answer, err error) {
	if text != "" {
		if err := json.Unmarshal([]byte(text), &answer); err != nil {
			return answer, exit.Errorf(exit.Broken, "host %s sent an unreadable claim: %v", s.Hosts[node], err)
		}
	}
	return answer, nil
}

func (s *Site) busyHosts(survey *Survey) (hosts []string) {
	for node, answer := range survey.claimed {
		if answer.Busy {
			hosts = append(hosts, s.Hosts[node])
		}
	}
	return hosts
}

// capacities returns how many launches like this one fit on each of its nodes, if
// the next one has other nodes to choose from.
func (s *Site) capacities(survey *Survey) (counts []int) {
	if s.turn == nil || !s.MayWait() || len(s.nodeOrder.Candidates) == len(s.Hosts) {
		return nil
	}
	for i, node := range survey.Nodes {
		counts = append(counts, s.order(i).Capacity(cmp.Or(s.TopologyOverride, node)))
	}
	return counts
}

// kind is the same for launches that ask the same of their nodes.
func (s *Site) kind() string {
	text, _ := json.Marshal(s.layout.Node(0)) // plain data cannot fail
	return fmt.Sprint(string(text), s.DeviceLists, s.options.SlurmOptions)
}
