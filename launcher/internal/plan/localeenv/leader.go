package localeenv

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// usualPort stands in where no node was asked for a free one, as in a dry run.
const usualPort = 29500

// findLeaderHost returns where the others reach locale 0, for PyTorch and JAX.
// That is its host as the user named it: a node's own name may not resolve.
func (j *Job) findLeaderHost() string {
	if chosen := j.Inherited.Get("GOLAUNCH_MASTER_ADDR"); chosen != "" {
		return chosen
	}
	if len(j.Plan.Nodes) == 1 {
		return "127.0.0.1"
	}
	first := withoutUser(j.Hosts[0])
	if isLoopback(first) && slices.ContainsFunc(j.Hosts, func(host string) bool { return !isLoopback(withoutUser(host)) }) {
		return cmp.Or(j.MasterHost, first)
	}
	return first
}

func (j *Job) leaderPort() string { return strconv.Itoa(cmp.Or(j.MasterPort, usualPort)) }

func withoutUser(host string) string { return host[strings.LastIndexByte(host, '@')+1:] }

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback() || strings.EqualFold(host, "localhost")
}
