package driver

import (
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/golaunch/golaunch/launcher/internal/head/supervise"
	"github.com/golaunch/golaunch/launcher/internal/head/transport"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

func (d *Driver) arrived(arrival transport.Arrival) {
	switch {
	case arrival.Err == nil:
		d.onLoop(func() supervise.Event {
			d.links[arrival.Node] = arrival.Link
			go d.listen(arrival)
			return supervise.Connected{Node: arrival.Node}
		})
	case arrival.Node == transport.AnyNode:
		d.post(supervise.Unreachable{Node: supervise.AnyNode, Err: arrival.Err})
	default:
		d.post(supervise.Unreachable{Node: arrival.Node, Err: arrival.Err})
	}
}

// listen reads a node's connection. What needs no decision bypasses the loop.
func (d *Driver) listen(arrival transport.Arrival) {
	for {
		message, err := arrival.Link.Receive()
		if err != nil {
			d.postFrom(arrival, supervise.Disconnected{Node: arrival.Node, Err: explainLoss(err, arrival.Postmortem)})
			return
		}
		switch m := message.(type) {
		case *wire.Chunk:
			if out := d.output.Load(); out != nil {
				out.Put(m, arrival.Link)
			}
			continue
		case wire.Monitor:
			d.monitor.Handle(arrival.Node, m)
			continue
		case *wire.Credit:
			d.stdin.Add(m.Bytes)
			continue
		case *wire.Bound:
			d.Log.Named("bind").Info(fmt.Sprintf("locale %d on %s", m.Locale, d.Nodes.Hosts[arrival.Node]), "pid", m.PID, "cpus", m.CPUs, "memory", m.Memory)
			continue
		case *wire.Ready:
			d.Log.Debug("agent ready", "host", m.Host)
		}
		d.postFrom(arrival, supervise.Received{Node: arrival.Node, Message: message})
	}
}

// postFrom drops the event if the launch has since started over.
func (d *Driver) postFrom(arrival transport.Arrival, event supervise.Event) {
	d.onLoop(func() supervise.Event {
		if arrival.Node >= len(d.links) || d.links[arrival.Node] != arrival.Link {
			return nil
		}
		return event
	})
}

func explainLoss(err error, postmortem func() string) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
		err = errors.New("it was killed, or its connection was closed")
	}
	if postmortem != nil {
		if details := postmortem(); details != "" {
			return fmt.Errorf("%w (%s)", err, details)
		}
	}
	return err
}

func (d *Driver) tick() supervise.Tick {
	heard := make([]bool, len(d.links))
	for node, l := range d.links {
		if l == nil {
			continue
		}
		// A local agent needs no pings: it sees the connection end with the launcher.
		if heard[node] = l.Heard(); !d.traits.OnThisMachine {
			l.Ping()
		}
	}
	return supervise.Tick{Heard: heard}
}
