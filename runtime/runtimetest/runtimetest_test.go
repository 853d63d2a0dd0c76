package runtimetest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/runtimetest"
)

var locate = runtime.Register("locate", func(_ context.Context, l *runtime.Locale, _ struct{}) (string, error) {
	return fmt.Sprintf("%d/%d %d/%d %d/%d", l.ID, l.NumLocales, l.LocalID, l.NumLocal, l.NodeID, l.NumNodes), nil
})

func TestLocalesThatHaveReturnedServeCalls(t *testing.T) {
	runtimetest.Run(t, 3, func(ctx context.Context, l *runtime.Locale) error {
		if l.ID != 0 {
			return nil
		}
		places, err := locate.OnAll(ctx, l, struct{}{})
		if got := strings.Join(places, ", "); got != "0/3 0/2 0/2, 1/3 1/2 0/2, 2/3 0/1 1/2" {
			t.Errorf("the locales are %s", got)
		}
		return err
	})
}

// recorder keeps the errors of a test that is meant to fail.
type recorder struct {
	testing.TB
	errors []string
}

func (r *recorder) Error(args ...any) { r.errors = append(r.errors, fmt.Sprint(args...)) }

func TestAMistakeFailsTheTestAndDoesNotHang(t *testing.T) {
	for want, mistake := range map[string]func() error{
		"locale 1: out of cheese":  func() error { return errors.New("out of cheese") },
		"locale 1: panic: no milk": func() error { panic("no milk") },
		"locale 1 has gone":        func() error { return nil },
	} {
		r := &recorder{TB: t}
		runtimetest.Run(r, 3, func(ctx context.Context, l *runtime.Locale) error {
			if l.ID == 1 {
				return mistake()
			}
			_, err := runtime.Recv(ctx, l, 1, 0, []int{0})
			return err
		})
		if len(r.errors) == 0 || !strings.Contains(r.errors[0], want) {
			t.Errorf("got %q, want first %q", r.errors, want)
		}
	}
}
