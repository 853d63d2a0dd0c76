package trace

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/golaunch/golaunch/runtime/internal/timeline"
)

var names = [...]string{"potrf", "trsm", "gemm", "exchange halos"}

func BenchmarkRangeOff(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		Start("gemm").End()
	}
}

// recordTo turns tracing on for one test.
func recordTo(tb testing.TB, file *os.File) {
	output, enabled = timeline.New(int(file.Fd()), 0), true
	tb.Cleanup(func() {
		output, enabled = nil, false
		file.Close()
	})
}

// The peer records in the same way, but finds each colour in a locked map.
func BenchmarkRangeOn(b *testing.B) {
	var mu sync.Mutex
	colors := map[string]uint32{}
	withMap := func(name string) {
		mu.Lock()
		color, ok := colors[name]
		if !ok {
			color = Color(name)
			colors[name] = color
		}
		mu.Unlock()
		row, turn := output.Begin(name, color)
		row.End(turn)
	}
	for _, goroutines := range []int{1, 16, 512} {
		b.Run(fmt.Sprintf("goroutines=%d/hash", goroutines), func(b *testing.B) {
			contend(b, goroutines, func(name string) { Start(name).End() })
		})
		b.Run(fmt.Sprintf("goroutines=%d/map", goroutines), func(b *testing.B) { contend(b, goroutines, withMap) })
	}
}

// contend reports wall time for each range, and as "core-ns" that time on each
// of the cores in use, which is what a caller feels.
func contend(b *testing.B, goroutines int, mark func(name string)) {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		b.Fatal(err)
	}
	recordTo(b, null)
	b.ReportAllocs()
	start := time.Now()
	var all sync.WaitGroup
	for range goroutines {
		all.Go(func() {
			for i := range (b.N + goroutines - 1) / goroutines {
				mark(names[i%len(names)])
			}
		})
	}
	all.Wait()
	b.ReportMetric(float64(time.Since(start))*float64(min(goroutines, runtime.GOMAXPROCS(0)))/float64(b.N), "core-ns/op")
}
