package runtime

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/golaunch/golaunch/runtime/internal/codec"
	"github.com/golaunch/golaunch/runtime/internal/comm"
	"github.com/golaunch/golaunch/runtime/internal/talkative"
)

// Func is a function that any locale can run on any other: Chapel's on-statement.
type Func[A, R any] struct {
	name        string // on the wire and in traces
	arg, result *codec.Type
	check       uint32
}

// Register makes f callable under a name, which must be new. Call it at package
// level, so that every locale has f before the first call can come. A and R are
// anything that the collectives carry. A pointer to an array, grid, box or mailbox
// in either arrives as the receiver's own.
//
// Each call has a goroutine of its own, so f may call On or a collective in
// turn. Its context ends when the caller's does.
func Register[A, R any](name string, f func(context.Context, *Locale, A) (R, error)) *Func[A, R] {
	talkative.Declare()
	fn := &Func[A, R]{name: "On " + name, arg: codec.For[A](), result: codec.For[R]()}
	fn.check = fn.arg.Hash*31 + fn.result.Hash
	isNew := comm.Handle(fn.name, func(ctx context.Context, l comm.Locale, check uint32, encoded []byte) ([]byte, error) {
		if check != fn.check {
			return nil, fmt.Errorf("it takes %v and returns %v there, which are not the caller's types", fn.arg, fn.result)
		}
		arg, err := codec.Decode[A](encoded, fn.arg, comm.Of(l).Handles())
		if err != nil {
			return nil, err
		}
		result, err := f(ctx, l.(*Locale), arg)
		if err != nil {
			return nil, err
		}
		return codec.Append(nil, fn.result, result)
	})
	if !isNew {
		panic(fmt.Sprintf("runtime.Register: there is a function named %q already; give each a name of its own", name))
	}
	return fn
}

// On runs the function on a locale, which may be this one, with a copy of arg.
// Its error or panic comes back as text, in which [errors.Is] still finds a
// sentinel that it wrapped. When ctx ends, On returns without waiting for it.
func (f *Func[A, R]) On(ctx context.Context, l *Locale, id int, arg A) (result R, err error) {
	request, err := f.request(arg)
	if err != nil {
		return result, f.failure(id, err)
	}
	return f.call(ctx, l, id, request)
}

// OnAll runs the function on every locale at once, and returns the results in
// order of ID. The first error cancels the other calls, which may be waiting for
// the failed one in a collective.
func (f *Func[A, R]) OnAll(ctx context.Context, l *Locale, arg A) ([]R, error) {
	request, err := f.request(arg)
	if err != nil {
		return nil, f.failure(l.ID, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make([]R, l.NumLocales)
	var calls sync.WaitGroup
	var firstFailure sync.Once
	for id := range results {
		calls.Go(func() {
			var callErr error
			if results[id], callErr = f.call(ctx, l, id, request); callErr != nil {
				firstFailure.Do(func() { err = callErr })
				cancel()
			}
		})
	}
	if calls.Wait(); err != nil {
		return nil, err
	}
	return results, nil
}

func (f *Func[A, R]) request(arg A) ([]byte, error) {
	return codec.Append(comm.NewCall(f.name, int(f.arg.Size())), f.arg, arg)
}

func (f *Func[A, R]) call(ctx context.Context, l *Locale, id int, request []byte) (result R, err error) {
	reply, err := l.session.Call(ctx, id, f.check, request, nil)
	if err == nil {
		result, err = codec.Decode[R](reply, f.result, l.session.Handles())
	}
	if err != nil {
		return result, f.failure(id, err)
	}
	return result, nil
}

func (f *Func[A, R]) failure(id int, err error) error {
	return fmt.Errorf("%s on locale %d: %w", f.name[len("On "):], id, err)
}

// Main is Chapel's way to start: it calls [Init], and runs f on locale 0 while
// the others serve calls. When f returns, every locale closes and exits, so Main
// does not return. An error is printed, and the exit code is then 1.
func Main(f func(context.Context, *Locale) error) {
	talkative.Declare()
	l, err := Init()
	if err == nil {
		ctx := context.Background()
		err = errors.Join(l.session.Lead(ctx, func() error { return f(ctx, l) }), l.Close())
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", filepath.Base(os.Args[0]), err)
		os.Exit(1)
	}
	os.Exit(0)
}
