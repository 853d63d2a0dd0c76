package pmix

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/golaunch/golaunch/internal/contract"
	"github.com/golaunch/golaunch/launcher/internal/base/exit"
	"github.com/golaunch/golaunch/launcher/internal/node/bootstrap/hwloc"
	"github.com/golaunch/golaunch/launcher/internal/wire"
	"github.com/golaunch/golaunch/topology"
)

// describeJob sends what a client knows before any fence.
func (s *Session) describeJob(reply replier) {
	if s.jobInfo == nil {
		dir, err := s.host.TempDir()
		if err != nil {
			s.peer.Fail(exit.Broken, fmt.Sprintf("needs a temporary folder for MPI: %v; set TMPDIR to a writable one", err))
			return
		}
		machine, err := s.host.Topology()
		if err != nil {
			machine = &topology.Node{} // each rank will look for itself
		}
		s.jobInfo = s.appendRanks(s.jobEntries(dir, machine), machine)
	}
	reply(s.jobInfo)
}

func (s *Service) jobEntries(dir string, machine *topology.Node) packed {
	job, ids, size := s.host.Job, s.host.IDs, s.node.JobSize()
	var firsts []int
	first := 0
	for _, count := range job.Programs {
		firsts, first = append(firsts, first), first+count
	}
	info := packed{}.one().text(job.Name).
		textEntry("pmix.jobid", job.Name).
		uint32Entry("pmix.job.size", size).
		uint32Entry("pmix.univ.size", size).
		uint32Entry("pmix.max.size", size).
		uint32Entry("pmix.num.nodes", len(job.Hosts)).
		uint32Entry("pmix.job.napps", max(len(job.Programs), 1)).
		textEntry("OMPI_APP_SIZES", joinInts(job.Programs, " ")).
		textEntry("OMPI_FIRST_RANKS", joinInts(firsts, " ")).
		uint32Entry("pmix.local.size", len(ids)).
		uint32Entry("pmix.node.size", len(ids)).
		rankEntry("pmix.lldr", ids[0]).
		textEntry("pmix.lpeers", joinInts(ids, ",")).
		textEntry("pmix.tmpdir", dir).
		textEntry("pmix.nsdir", dir).
		trueEntry("pmix.tdir.rmclean")
	if slices.ContainsFunc(s.host.Locales, isOversubscribed) {
		info = info.trueEntry("pmix.ndosub") // so that ranks yield while they wait
	}
	if xml := hwloc.XML(machine); xml != "" {
		info = info.textEntry("pmix.hwlocxml2", xml)
	}
	return info
}

func isOversubscribed(locale wire.Locale) bool {
	return slices.Contains(locale.Env, contract.EnvOversubscribed+"=1")
}

// appendRanks says where every rank runs, and how this node's are bound.
func (s *Service) appendRanks(info packed, machine *topology.Node) packed {
	job := s.host.Job
	seen := make([]int, len(job.Hosts))
	var entries packed
	for rank, node := range job.NodeOf() {
		local, host := seen[node], job.Hosts[node]
		seen[node]++
		entries = entries[:0].one().uint32(rank).
			uint16Entry("pmix.lrank", local).
			uint16Entry("pmix.nrank", local).
			uint32Entry("pmix.nodeid", node).
			uint32Entry("pmix.appnum", job.ProgramOf(rank))
		if node == s.host.Node {
			host, entries = s.host.Name, appendBinding(entries, machine, s.host.Locales[local].CPUs)
		}
		entries = entries.textEntry("pmix.hname", host)
		info = info.entry("pmix.pblob", typeBytes).blob(entries)
	}
	return info
}

func joinInts(numbers []int, separator string) string {
	texts := make([]string, len(numbers))
	for i, n := range numbers {
		texts[i] = strconv.Itoa(n)
	}
	return strings.Join(texts, separator)
}
