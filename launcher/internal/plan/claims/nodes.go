package claims

import (
	"slices"

	"github.com/golaunch/golaunch/launcher/internal/plan/hostlist"
)

// NodeOrder asks for some of a Slurm job's nodes.
type NodeOrder struct {
	SlurmJob   string
	Candidates []string
	Count      int
	// Here is the launcher's own node, which wins a tie. Launchers that srun has
	// spread over the nodes cannot see each other's claims.
	Here string
	// WholeNodes is false for a launch that also claims cores, and so fits beside others of its kind.
	WholeNodes bool
	Dir        string
	DryRun     bool
}

// Take claims the least used of the candidates, and returns their indexes, ascending.
func (o *NodeOrder) Take() (chosen []int, warning string, claim *Claim) {
	chosen, _ = o.choose(nil, nil)
	claim = newClaim(o.Dir)
	err := claim.update(func(others []record) *record {
		if chosen, warning = o.choose(others, nil); o.DryRun {
			return nil
		}
		return o.holding(chosen)
	})
	if err != nil {
		warning = cannotKeepApart(err)
	}
	return chosen, warning, claim
}

func cannotKeepApart(err error) string {
	return "cannot keep apart from this Slurm job's other launches: " + err.Error()
}

func (o *NodeOrder) holding(chosen []int) *record {
	mine := &record{SlurmJob: o.SlurmJob, WholeNodes: o.WholeNodes}
	for _, node := range chosen {
		mine.Nodes = append(mine.Nodes, o.Candidates[node])
	}
	return mine
}

// choose takes a node to avoid only if it must.
func (o *NodeOrder) choose(others []record, avoid map[string]bool) (chosen []int, warning string) {
	holders, conflicts := map[string]int{}, map[string]int{}
	for _, other := range others {
		if other.SlurmJob != o.SlurmJob {
			continue
		}
		for _, node := range other.Nodes {
			if holders[node]++; o.WholeNodes || other.WholeNodes || avoid[node] {
				conflicts[node]++
			}
		}
	}
	chosen = make([]int, len(o.Candidates))
	for i := range chosen {
		chosen[i] = i
	}
	if here := slices.Index(o.Candidates, o.Here); here > 0 {
		chosen = slices.Insert(slices.Delete(chosen, here, here+1), 0, here)
	}
	slices.SortStableFunc(chosen, func(a, b int) int {
		first, second := o.Candidates[a], o.Candidates[b]
		return slices.Compare([]int{conflicts[first], holders[first]}, []int{conflicts[second], holders[second]})
	})
	chosen = chosen[:o.Count]
	slices.Sort(chosen)

	var shared []string
	for _, node := range chosen {
		if conflicts[o.Candidates[node]] > 0 {
			shared = append(shared, o.Candidates[node])
		}
	}
	if len(shared) > 0 {
		warning = "too few of the Slurm job's nodes are free, so this launch shares " + hostlist.Summary(shared) + " with another"
	}
	return chosen, warning
}
