// Package trace marks named ranges of time:
//
//	defer trace.Start("exchange halos").End()
//
// Ranges go to the timeline of "golaunch --trace FILE", and to NVTX when an
// NVIDIA tool runs the program. With neither they cost a few nanoseconds. The
// scheduler makes a range of every task.
package trace

import "github.com/golaunch/golaunch/runtime/internal/timeline"

var (
	output  = timeline.Process
	toNVTX  = openNVTX()
	enabled = output != nil || toNVTX
)

// Range is an open range. Ranges may overlap freely, and may end on another
// goroutine than they started on.
type Range struct {
	row  *timeline.Row
	turn uint64
	nvtx uint64
}

// Start opens a range. The timeline keeps a name's first 512 bytes.
func Start(name string) Range {
	if !enabled {
		return Range{}
	}
	return start(name)
}

func start(name string) (r Range) {
	color := Color(name)
	if toNVTX {
		r.nvtx = startNVTX(name, color)
	}
	if output != nil {
		r.row, r.turn = output.Begin(name, color)
	}
	return r
}

// End closes the range. One that never ends is left out of the timeline.
func (r Range) End() {
	if enabled {
		r.end()
	}
}

func (r Range) end() {
	if r.row != nil && !r.row.End(r.turn) {
		return
	}
	if toNVTX && r != (Range{}) {
		endNVTX(r.nvtx)
	}
}

// Flush writes out the ranges that have ended, and says why if the timeline is
// incomplete. Closing the runtime.Locale calls it.
func Flush() error {
	if output == nil {
		return timeline.OpenError()
	}
	return output.Flush()
}

// Color returns a name's colour as 0xAARRGGBB. It depends on the name alone, so
// it is the same in every process and run.
func Color(name string) uint32 {
	hash := uint32(2166136261) // FNV-1a
	for i := range len(name) {
		hash = (hash ^ uint32(name[i])) * 16777619
	}
	// Names that differ only in their last byte need this to spread.
	hash = (hash ^ hash>>16) * 0x9e3779b1
	// Channels from 0x50 to 0xef are neither black nor white.
	channel := func(shift int) uint32 { return 0x50 + (hash>>shift&0xff)*0xa0>>8 }
	return 0xff<<24 | channel(24)<<16 | channel(16)<<8 | channel(8)
}
