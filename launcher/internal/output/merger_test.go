package output

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAnyInterleavingGivesWholeLines(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var texts, left [3]string
		for i := range texts {
			for range random.IntN(20) {
				texts[i] += strings.Repeat("x", random.IntN(1<<random.IntN(19))) + "\n"
			}
			left[i] = texts[i]
		}
		var out bytes.Buffer
		m := newMerger(&out, true, false, false)
		for left != [3]string{} {
			i := random.IntN(3)
			if size := min(len(left[i]), 1+random.IntN(1<<random.IntN(18))); size > 0 {
				_ = m.write(source{locale: i}, []byte(left[i][:size]))
				left[i] = left[i][size:]
			}
		}
		_ = m.close()
		var got [3]string
		for line := range strings.Lines(out.String()) {
			got[line[0]-'0'] += line[len("0: "):]
		}
		if got != texts {
			t.Fatalf("seed %d tore a line", seed)
		}
	}
}

func TestALineOfExactlyTheLimitStaysWhole(t *testing.T) {
	var out bytes.Buffer
	m := newMerger(&out, false, false, false)
	long := bytes.Repeat([]byte("x"), maxLine)
	for piece := range slices.Chunk(long, 1<<16) {
		_ = m.write(source{locale: 0}, piece)
	}
	_ = m.write(source{locale: 1}, []byte("other\n"))
	_ = m.write(source{locale: 0}, []byte("\n"))
	if _ = m.close(); out.String() != "other\n"+string(long)+"\n" {
		t.Error("the line was split")
	}
}

func TestATerminalShowsAPromptAfterIdling(t *testing.T) {
	var out bytes.Buffer
	m := newMerger(&out, true, false, true)
	_ = m.write(source{locale: 0}, []byte("50%"))
	if again, _ := m.flush(0); out.Len() > 0 || again != promptDelay {
		t.Fatalf("showed %q at once, and asks again in %v", &out, again)
	}
	_, _ = m.flush(promptDelay)
	_ = m.write(source{locale: 0}, []byte("\r60%"))
	_ = m.write(self, []byte("warning\n"))
	_ = m.write(source{locale: 0}, []byte(" done"))
	if _ = m.close(); out.String() != "0: 50%\r60%\nwarning\n0:  done\n" {
		t.Errorf("the screen shows %q", &out)
	}
}

func TestATraceStaysValidJSON(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace")
	trace, err := newTimeline(path, 2, func(int) string { return `"host"` })
	if err != nil {
		t.Fatal(err)
	}
	for i, piece := range []string{`{"name":`, "noise\n", "\"a\"}\n", `{"name":"cut`} {
		_ = trace.write(source{locale: i % 2}, []byte(piece))
	}
	_ = trace.close()
	var got struct{ TraceEvents []struct{ Name string } }
	data, _ := os.ReadFile(path)
	if err := json.Unmarshal(data, &got); err != nil || fmt.Sprint(got.TraceEvents) != "[{process_name} {process_name} {a}]" {
		t.Errorf("%v in %s", err, data)
	}
}

func TestMoreFilesThanStayOpen(t *testing.T) {
	d, err := newDirectory(t.TempDir(), maxOpenFiles+10)
	if err != nil {
		t.Fatal(err)
	}
	for _, piece := range []string{"a", "b"} {
		for locale := range maxOpenFiles + 10 {
			if err := d.write(source{locale: locale}, []byte(piece)); err != nil || len(d.open) > maxOpenFiles {
				t.Fatal(err, len(d.open))
			}
		}
	}
	_ = d.close()
	if got, _ := os.ReadFile(d.name(source{locale: 5})); string(got) != "ab" {
		t.Errorf("the file holds %q", got)
	}
}
