package trace

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

type event struct {
	Name, Ph string
	TS, Dur  float64
	TID      int
	Args     struct{ Color string }
}

// collect returns the events that work sends down a real pipe.
func collect(t *testing.T, work func()) (events []event) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	recordTo(t, writer)
	var producer sync.WaitGroup
	defer producer.Wait()
	producer.Go(func() {
		defer writer.Close()
		work()
		if err := Flush(); err != nil {
			t.Error(err)
		}
	})
	for lines := bufio.NewScanner(reader); lines.Scan(); {
		var e event
		if err := json.Unmarshal(lines.Bytes(), &e); err != nil {
			t.Errorf("%v in %s", err, lines.Bytes())
		}
		events = append(events, e)
	}
	return events
}

func TestConcurrentRangesArriveWholeAndNeverOverlapOnARow(t *testing.T) {
	const goroutines, each = 64, 200
	began := float64(time.Now().UnixMicro())
	events := collect(t, func() {
		var all sync.WaitGroup
		for g := range goroutines {
			all.Go(func() {
				for i := range each / 2 {
					first, second := Start(fmt.Sprint("first", g, i)), Start(fmt.Sprint("second", g, i))
					first.End()
					first.End()
					second.End()
				}
			})
		}
		all.Wait()
	})
	names, rowEnds := map[string]bool{}, map[int]float64{}
	for _, e := range events {
		const rounding = 1 // a float64 holds today's time to a quarter of a microsecond
		if e.Ph != "X" || e.TS < began || e.TS > began+600e6 || e.TS+rounding < rowEnds[e.TID] || e.Args.Color != fmt.Sprintf("#%06x", Color(e.Name)&0xffffff) {
			t.Fatalf("bad event %+v on a row that was busy until %f", e, rowEnds[e.TID])
		}
		names[e.Name], rowEnds[e.TID] = true, e.TS+e.Dur
	}
	if len(events) != goroutines*each || len(names) != len(events) {
		t.Errorf("%d events with %d names, want %d", len(events), len(names), goroutines*each)
	}
}

func TestNamesStayText(t *testing.T) {
	for name, want := range map[string]string{
		"":                           "",
		"\"},\n{\\ é <b>\x00":        "\"},\n{\\ é <b>\x00",
		"bad \xff":                   "bad \ufffd",
		strings.Repeat("\x01", 9999): strings.Repeat("\x01", 512),
	} {
		if events := collect(t, func() { Start(name).End() }); len(events) != 1 || events[0].Name != want {
			t.Errorf("%.40q became %+v", name, events)
		}
	}
}

func TestFlushReportsALostReader(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	reader.Close()
	recordTo(t, writer)
	Start("lost").End()
	if err := Flush(); err == nil {
		t.Error("no error")
	}
}

func TestRangesAllocateNothingWhenOff(t *testing.T) {
	if n := testing.AllocsPerRun(1000, func() { Start("gemm").End() }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

// The two fixed colours are those that ncu shows for the cholesky example.
func TestColoursAreFixedAndSpread(t *testing.T) {
	if factor, trsm := Color("factor"), Color("trsm"); factor != 0xffd7e69d || trsm != 0xffada4d5 {
		t.Errorf("the colours changed to %#x and %#x", factor, trsm)
	}
	coarse := map[uint32]bool{}
	for i := range 100 {
		coarse[Color(fmt.Sprint("step ", i))&0xf0f0f0] = true
	}
	if len(coarse) < 85 {
		t.Errorf("100 similar names have only %d colours that look different", len(coarse))
	}
}
