package partition

import (
	"strings"
	"testing"
)

func TestParseShape(t *testing.T) {
	for text, want := range map[string]string{
		"8": "8", " 08\t": "8", "2X4": "2x4", "2x": "2x", "2 x 4 NUMA": "2x4numa", "2x4s": "2x4socket", "2xc": "2xcore",
		"2xllc": "2xllc", "2x4gpu": "2x4gpu", "2xNIC": "2xnic", "1048576": "1048576", "128x8192": "128x8192",
		"core": "core", " GPU ": "gpu", "s": "socket", "numa": "numa", "llc": "llc", "nic": "nic",
	} {
		if got, err := ParseShape(text); err != nil || got.String() != want || got.IsZero() {
			t.Errorf("%q = %s, %v; want %s", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "whole number", "-1": "whole number", "x4": "whole number", "0": "at least 1", "2x0": "at least 1", "0x2": "at least 1",
		"1.5": `unexpected ".5"`, "2x-1": `unexpected "-1"`, "2x4x2": "unknown suffix", "2x4banana": "use socket, numa",
		"4gpu": "did you mean 1x4gpu?", "2x4nuam": "did you mean 2x4numa?", "2xgpus": "did you mean 2xgpu?",
		"2x4sockets": "did you mean 2x4socket?", "2x4L3": "did you mean 2x4llc?", "2x4cpu": "did you mean 2x4core?",
		"gpus": "did you mean gpu?", "cpu": "did you mean core?", "nodes": "nor a suffix", "n": "nor a suffix", "banana": "nor a suffix",
		"1048577": "limit of 1048576", "65537x1": "limit of 65536", "1x8193": "limit of 8192", "129x8192": "limit of 1048576",
		strings.Repeat("9", 1e5): "limit of 1048576",
	} {
		if _, err := ParseShape(text); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 250 {
			t.Errorf("%.20q: got %v; want a short error with %q", text, err, want)
		}
	}
}

func TestParseCoreKind(t *testing.T) {
	for text, want := range map[string]CoreKind{"performance": PerformanceCores, "Efficiency": EfficiencyCores, "ALL": AllCores} {
		if got, err := ParseCoreKind(text); err != nil || got != want {
			t.Errorf("%q = %v, %v", text, got, err)
		}
	}
	if _, err := ParseCoreKind("big"); err == nil {
		t.Error("an unknown kind was accepted")
	}
}

func FuzzShape(f *testing.F) {
	for _, seed := range []string{"8", "2x", "2x4numa", " 2 X gpu", "2x4nuam", "Core", "99999999999999999999x9", "1x\n1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := ParseShape(text)
		if err != nil {
			if strings.ContainsAny(err.Error(), "\r\n") {
				t.Errorf("the error is not one line: %q", err)
			}
			return
		}
		if again, err := ParseShape(parsed.String()); err != nil || again != parsed {
			t.Errorf("%q is %s, which reads back as %s, %v", text, parsed, again, err)
		}
		if nodes, err := (Request{Shape: parsed}).Nodes(0); err == nil && (nodes < 1 || nodes > MaxNodes) {
			t.Errorf("%q uses %d nodes", text, nodes)
		}
	})
}
