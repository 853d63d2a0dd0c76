package partition

import (
	"cmp"
	"fmt"
)

// unusedTally turns what every node leaves unused into one warning of each sort.
type unusedTally struct {
	cores, gpus    unusedCount
	oversubscribed string // the first node's warning that its locales do not fit
}

func (w *unusedTally) add(node int, result *nodeResult) {
	w.cores.add(node, result.unusedCores)
	w.gpus.add(node, result.unusedGPUs)
	w.oversubscribed = cmp.Or(w.oversubscribed, result.oversubscribed)
}

func (w *unusedTally) warnings(nodes, availableNodes int) []string {
	var warnings []string
	if w.oversubscribed != "" {
		warnings = append(warnings, w.oversubscribed)
	}
	if w.cores.total > 0 {
		warnings = append(warnings, w.cores.warning("core", nodes))
	}
	if w.gpus.total > 0 {
		warnings = append(warnings, w.gpus.warning("GPU", nodes))
	}
	if availableNodes > nodes {
		warnings = append(warnings, unused(availableNodes-nodes, "node"))
	}
	return warnings
}

// unusedCount sums one sort of unused thing over the nodes that have any.
type unusedCount struct {
	total, most int
	nodes, last int
}

func (u *unusedCount) add(node, count int) {
	if count > 0 {
		u.total, u.most = u.total+count, max(u.most, count)
		u.nodes, u.last = u.nodes+1, node
	}
}

func (u *unusedCount) warning(thing string, jobNodes int) string {
	switch {
	case jobNodes == 1:
		return unused(u.total, thing)
	case u.nodes == 1:
		return fmt.Sprintf("%s on node %d", unused(u.total, thing), u.last)
	case u.total == u.most*u.nodes:
		return fmt.Sprintf("%s on each of %d nodes, %d in all", unused(u.most, thing), u.nodes, u.total)
	}
	return fmt.Sprintf("%s across %d nodes", unused(u.total, thing), u.nodes)
}

func unused(count int, thing string) string {
	return counted(count, thing+" is", thing+"s are") + " unused"
}
