package control

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/head/inspection"
)

// ListenDelay keeps the socket out of a job's start, and out of short jobs altogether.
const ListenDelay = 50 * time.Millisecond

// Job is what a launcher answers for. Its methods are called from many goroutines.
type Job interface {
	Size() Size
	Inspect(ctx context.Context, stacks bool) (*inspection.Report, error)
}

// Serve answers for a job, from ListenDelay on, until stop is called. If it
// cannot listen, it calls failed.
func Serve(job Job, failed func(error)) (stop func()) {
	started := time.Now()
	ctx, cancel := context.WithCancel(context.Background())
	timer := time.AfterFunc(ListenDelay, func() {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: newName(started)})
		if err != nil {
			failed(err)
			return
		}
		context.AfterFunc(ctx, func() { _ = listener.Close() })
		accept(ctx, listener, job)
	})
	return func() {
		timer.Stop()
		cancel()
	}
}

func accept(ctx context.Context, listener *net.UnixListener, job Job) {
	const outOfDescriptorsPause = 100 * time.Millisecond
	for {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(outOfDescriptorsPause)
		} else if _, sameUser := peer(conn); sameUser {
			go answer(ctx, conn, job)
		} else {
			_ = conn.Close()
		}
	}
}

func answer(ctx context.Context, conn *net.UnixConn, job Job) {
	const maxRequest = 4 << 10
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(2 * inspectPatience))
	var asked request
	if json.NewDecoder(io.LimitReader(conn, maxRequest)).Decode(&asked) != nil {
		return
	}
	result := reply{Size: job.Size()}
	if asked.Inspect {
		var err error
		if result.Report, err = job.Inspect(ctx, asked.Stacks); err != nil {
			result.Problem = err.Error()
		}
	}
	_ = json.NewEncoder(conn).Encode(result)
}
