package site

import (
	"slices"
	"strconv"

	"github.com/golaunch/golaunch/partition"
)

// requestOn returns the request to lay out on these hosts. A farm with no -nl gets
// a shape here that uses all of them.
func (o *Options) requestOn(hosts []partition.Host) partition.Request {
	request := o.Request
	if !o.ForTasks || !request.Shape.IsZero() {
		return request
	}
	shape := "core"
	switch {
	case request.PerNode != nil:
		shape = strconv.Itoa(max(len(hosts), 1)) + "x"
	case slices.ContainsFunc(hosts, func(h partition.Host) bool { return h.Slots > 0 }):
		shape = "slots"
	case request.CoresPerLocale == 0 && request.GPUsPerLocale != nil && !request.HidesGPUs():
		shape = "gpu"
	}
	request.Shape, _ = partition.ParseShape(shape) // a host list is never longer than a shape allows
	return request
}
