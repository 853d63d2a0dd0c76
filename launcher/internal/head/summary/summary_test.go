package summary

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// healthy is a job whose locales each keep 16 cores busy for a minute.
func healthy(locales int) *Summary {
	s := &Summary{Attempts: 1}
	for id := range locales {
		s.Locales = append(s.Locales, Locale{ID: id, Host: "n1", Cores: 16, CPUs: 32, Usage: &wire.Usage{Wall: time.Minute, CPU: 15 * time.Minute, PeakRSS: 2 << 30, BusyThreads: 16}})
	}
	return s
}

func TestAdvice(t *testing.T) {
	for want, spoil := range map[string]func(l *Locale){
		"":                              func(*Locale) {},
		"locale 2 used 1.0 of 16 cores": func(l *Locale) { l.Usage.CPU, l.Usage.BusyThreads = time.Minute, 1 },
		"locale 2 ran 64 threads at once on 16 cores":                    func(l *Locale) { l.Usage.BusyThreads = 64 },
		"outside the partition (locale 2 on CPUs 0-3)":                   func(l *Locale) { l.Usage.StrayCPUs = "0-3" },
		"locale 2 ran slower than the rest, taking 2m0s against 1m0s":    func(l *Locale) { l.Usage.Wall, l.Usage.CPU = 2*time.Minute, 30*time.Minute },
		"locale 2 worked longer than the rest, with a CPU time of 30m0s": func(l *Locale) { l.Usage.CPU = 30 * time.Minute },
		"locale 2 ran out of memory at 2.0G":                             func(l *Locale) { l.OutOfMemory, l.Usage.Status = true, syscall.WaitStatus(syscall.SIGKILL) },
	} {
		s := healthy(4)
		spoil(&s.Locales[2])
		if advice := s.advice(); len(advice) != min(len(want), 1) || !strings.Contains(strings.Join(advice, ""), want) {
			t.Errorf("got %q, want %q", advice, want)
		}
	}
}

func TestALargeJobIsFolded(t *testing.T) {
	s := healthy(1000)
	s.Locales[7].Usage = nil
	s.Locales[9].Usage.Wall *= 2
	var text, json strings.Builder
	s.WriteText(&text)
	const want = `Summary: exit code 0
LOCALES       HOST  TIME  CPU TIME  CORES USED  PEAK MEMORY  EXIT
7             n1    -     -         -           -            unknown
9             n1    2m0s  15m0s     7.5 of 16   2.0G         0
0-6,8,10-999  n1    1m0s  15m0s     15.0 of 16  2.0G         0
Advice: locale 9 ran slower`
	if !strings.HasPrefix(text.String(), want) {
		t.Error(&text)
	}
	if err := s.WriteJSON(&json); err != nil || !strings.Contains(json.String(), `{"id":7,"host":"n1","exit_code":null,`) {
		t.Errorf("%v: %.1200s", err, &json)
	}
}
