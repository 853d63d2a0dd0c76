package claims

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/golaunch/golaunch/launcher/internal/base/environ"
	"github.com/golaunch/golaunch/partition"
	"github.com/golaunch/golaunch/topology"
)

// Order asks a node to claim its part of a job. It holds all that the launcher's
// plan depends on, so that the node and the launcher arrive at the same partitions.
type Order struct {
	Request     partition.NodeRequest
	DeviceLists environ.List   // limits on top of the node's own
	Topology    *topology.Node // stands in for the node's, unless nil
	Dir         string         // of the claims; empty is the default
	DryRun      bool           // look, but hold nothing
	Ticket      Ticket         // empty unless the job waits for room, in place of sharing
}

// Answer is what the launcher must plan around.
type Answer struct {
	Held    partition.Held
	Warning string
	// Busy says that a job with a Ticket holds nothing yet, and is in the node's queue.
	Busy bool `json:",omitempty"`
}

// JSON returns the answer as an agent sends it.
func (a Answer) JSON() string {
	text, _ := json.Marshal(a) // plain data cannot fail
	return string(text)
}

// Part is a job's claim on a part of this node.
type Part struct {
	claim *Claim
	order *Order
	node  *topology.Node
}

// Release ends the claim, or the wait for it. The Part may be nil.
func (p *Part) Release() {
	if p != nil {
		p.claim.Release()
	}
}

// Take serves an Order that came as JSON, and returns the Answer as JSON.
func Take(order string, probed *topology.Node) (answer string, part *Part, err error) {
	var o Order
	if err := json.Unmarshal([]byte(order), &o); err != nil {
		return "", nil, fmt.Errorf("cannot read what the launcher claims: %w", err)
	}
	result, part := o.Take(probed)
	return result.JSON(), part, nil
}

// Take claims the least used cores and GPUs that the request fits in. With a
// Ticket, it claims only free ones, or else joins the queue. It never fails:
// trouble is a warning, and the planner reports a request that cannot fit.
func (o *Order) Take(probed *topology.Node) (Answer, *Part) {
	part := &Part{claim: newClaim(o.Dir), order: o, node: o.nodeFor(probed)}
	return part.Retry(), part
}

func (o *Order) nodeFor(probed *topology.Node) *topology.Node {
	if o.Topology != nil {
		return o.Topology
	}
	return o.DeviceLimit(probed)
}

// Retry does again what Take did. A job in the queue keeps its place.
func (p *Part) Retry() (answer Answer) {
	o := p.order
	err := p.claim.updateAs(o.Ticket, func(others []record) (mine *record) {
		switch mustWait := len(p.obstacles(others)) > 0; {
		case mustWait && o.DryRun:
			answer = Answer{Warning: "a launch would wait for room; this is its plan once your other jobs have ended"}
		case mustWait:
			answer, mine = Answer{Busy: true}, p.placeInQueue()
		default:
			answer, mine = choose(o.Request, p.node, others)
		}
		if mine == nil || o.DryRun {
			return nil
		}
		mine.Ticket = o.Ticket
		return mine
	})
	if err != nil {
		return Answer{Warning: "cannot keep apart from your other jobs: " + err.Error()}
	}
	return answer
}

// Await gives back what was claimed, and waits in the queue until Retry would
// succeed, or until Release. It claims nothing, so it leaves trouble for Retry to report.
func (p *Part) Await() {
	for {
		var obstacles []record
		err := p.claim.updateAs(p.order.Ticket, func(others []record) *record {
			obstacles = p.obstacles(others)
			return p.placeInQueue()
		})
		if err != nil || len(obstacles) == 0 {
			return
		}
		p.claim.awaitChange(obstacles)
	}
}

func (p *Part) placeInQueue() *record {
	return &record{waiter: waiter{Ticket: p.order.Ticket, Stage: queued, Allowed: p.node.CPUs()}}
}

// obstacles returns the records of which one must change before a job with a
// Ticket can have its part. A request that could never fit has none.
func (p *Part) obstacles(others []record) []record {
	o := p.order
	if o.Ticket == "" || !p.fitsBeside(nil) {
		return nil
	}
	// A job whose nodes are all on one machine would wait for itself.
	others = slices.DeleteFunc(slices.Clone(others), func(r record) bool { return r.Ticket == o.Ticket })
	allowed := p.node.CPUs()
	if ahead := justAhead(o.Ticket, others, func(r record) bool { return !r.Allowed.Intersect(allowed).IsEmpty() }); ahead != nil {
		return []record{*ahead}
	}
	if p.fitsBeside(others) {
		return nil
	}
	return slices.DeleteFunc(others, func(r record) bool { return r.CPUs.IsEmpty() })
}

func (p *Part) fitsBeside(others []record) bool {
	cpuHolders, gpuHolders := countHolders(p.node, others)
	_, err := p.order.Request.Uses(p.node, heldAbove(cpuHolders, 0, gpuHolders, 0))
	return err == nil
}

// Capacity returns how many jobs with this order fit on the node at once.
func (o *Order) Capacity(node *topology.Node) (jobs int) {
	for held := (partition.Held{}); ; jobs++ {
		used, err := o.Request.Uses(node, held)
		if err != nil {
			return jobs
		}
		held = partition.Held{CPUs: held.CPUs.Union(used.CPUs), GPUs: append(held.GPUs, used.GPUs...)}
	}
}

// DeviceLimit returns the node with only the GPUs that the order's lists leave.
// UUIDs describe one machine, so a list of them applies only where it names a GPU.
func (o *Order) DeviceLimit(node *topology.Node) *topology.Node {
	return node.Visible(func(key string) (string, bool) {
		list, found := o.DeviceLists.Lookup(key)
		if !strings.Contains(list, "GPU-") && !strings.Contains(list, "MIG-") {
			return list, found
		}
		return list, len(node.Visible(environ.List{key + "=" + list}.Lookup).GPUs) > 0
	})
}

// Machine returns a text that is the same for all logins to one machine or
// container, and differs between them. It is empty if that is not known.
func Machine() string {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	network, networkErr := os.Readlink("/proc/self/ns/net")
	host, hostErr := os.Hostname()
	if err != nil || networkErr != nil || hostErr != nil {
		return ""
	}
	return host + " " + network + " " + strings.TrimSpace(string(boot))
}
