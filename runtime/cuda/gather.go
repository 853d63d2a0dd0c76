//go:build cgo && linux

package cuda

/*
#cgo noescape gl_launch_all
#cgo nocallback gl_launch_all
#include "driver.h"
*/
import "C"

import "sync"

// The driver and Go push each other out of the processor's caches, which makes a
// launch from Go a tenth dearer than one from C. So while the scheduler launches
// a batch, launches are gathered here and given to the driver a few at a time.
//
// Only a repeat of the stream's last kernel and shape is gathered, since the
// driver has accepted that. Anything else that is done with the stream, or that
// frees memory, gives the driver what was gathered first.

// mostGathered bounds how long an urgent task waits for the scheduler.
const mostGathered = 16

// gathered holds the launches of a GPU that the driver has yet to see.
type gathered struct {
	mu       sync.Mutex
	count    int
	launches [mostGathered]C.gl_gathered_launch
	streams  [mostGathered]*stream
}

// Gather implements backend.Gatherer.
func (s *stream) Gather() { s.isGathering = true }

// Flush implements backend.Gatherer.
func (s *stream) Flush() {
	if s.isGathering {
		s.isGathering = false
		s.owner.gathered.flush()
	}
}

func (g *gathered) add(s *stream, words *[C.GL_FEW_ARGS]C.uint64_t) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.launches[g.count].request, g.launches[g.count].words, g.streams[g.count] = s.accepted, *words, s
	if g.count++; g.count == mostGathered {
		g.launchAll()
	}
}

func (g *gathered) flush() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.launchAll()
}

func (g *gathered) launchAll() {
	if g.count == 0 {
		return
	}
	C.gl_launch_all(&g.launches[0], C.uint(g.count))
	for i, s := range g.streams[:g.count] {
		if code := g.launches[i].code; code != success {
			s.refusal.CompareAndSwap(success, int32(code))
		}
	}
	g.count = 0
}
