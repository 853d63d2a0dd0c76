package transport

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/kballard/go-shellquote"

	"github.com/golaunch/golaunch/launcher/internal/base/proc"
	"github.com/golaunch/golaunch/launcher/internal/wire"
	"github.com/golaunch/golaunch/launcher/internal/wire/link"
)

// SSH talks to each agent over the stdin and stdout of a remote shell. Only the
// agent's path is on the command line.
type SSH struct {
	Hosts     []string
	Shell     func(node int) []string // is run with the host and a command after it
	AgentPath string
	Timeout   time.Duration // for an agent to answer
	Log       hclog.Logger

	mu     sync.Mutex
	closed bool
	logins []*login
}

// login is one run of the remote shell.
type login struct {
	*helper
	in, out *os.File
}

// maxHandshakes keeps a large job's logins from starving each other into
// their time-out.
const maxHandshakes = 128

func (s *SSH) command(node int) []string {
	return append(s.Shell(node), s.Hosts[node], shellquote.Join("exec", s.AgentPath, wire.AgentFlag, wire.ModeSSH))
}

// Traits describes a remote shell.
func (*SSH) Traits() Traits { return Traits{Name: "ssh"} }

// Commands returns one line for each host.
func (s *SSH) Commands() []string {
	lines := make([]string, len(s.Hosts))
	for node := range lines {
		lines[node] = shellquote.Join(s.command(node)...)
	}
	return lines
}

// Start logs in to the hosts side by side.
func (s *SSH) Start(arrive func(Arrival)) error {
	// Each login is a process, and a thread that waits for it.
	if err := proc.CheckRoom(2 * len(s.Hosts)); err != nil {
		return err
	}
	slots := make(chan struct{}, maxHandshakes)
	go func() {
		for node := range s.Hosts {
			slots <- struct{}{}
			go func() {
				arrival := s.connect(node)
				<-slots
				arrive(arrival)
			}()
		}
	}()
	return nil
}

// connect tries again while logins are dropped for their number, as sshd does at
// random past ten, and so at once when they share a jump host.
func (s *SSH) connect(node int) Arrival {
	const tries, firstPause, longestPause = 10, 100 * time.Millisecond, 2 * time.Second
	for try, pause := 1, firstPause; ; try, pause = try+1, min(2*pause, longestPause) {
		arrival, dropped := s.tryToConnect(node)
		if !dropped || try == tries {
			return arrival
		}
		s.Log.Debug(s.Hosts[node] + ": the login was dropped; trying again")
		time.Sleep(pause/2 + rand.N(pause))
	}
}

func (s *SSH) tryToConnect(node int) (arrival Arrival, dropped bool) {
	l, err := s.startLogin(node)
	if err != nil {
		return Arrival{Node: node, Err: err}, false
	}
	reader := bufio.NewReader(l.out)
	deadline := time.Now().Add(s.Timeout)
	_ = l.out.SetReadDeadline(deadline)
	_, err = wire.AwaitGreeting(reader)
	switch {
	case err == nil:
		_ = l.out.SetReadDeadline(time.Time{})
		return Arrival{Node: node, Link: link.New(wire.NewConn(reader, l.in), link.Carrier{Pipe: l.in}), Postmortem: l.postmortem}, false
	case !errors.Is(err, wire.ErrNoGreeting):
	case time.Now().After(deadline):
		err = fmt.Errorf("%w within %v; check that ssh reaches it, or raise --node-timeout", err, s.Timeout)
	default:
		said := l.postmortem()
		dropped = wasDropped(said)
		err = fmt.Errorf("%w (%s); check that ssh logs in without a prompt and that golaunch is at %s there, or give --agent-path", err, said, s.AgentPath)
		_, _ = l.in.Close(), l.out.Close()
	}
	return Arrival{Node: node, Err: err}, dropped
}

// wasDropped reports whether OpenSSH's last words are of a server that hung up
// before the handshake, and not of a jump host that cannot reach its target.
func wasDropped(said string) bool {
	says := func(phrase string) bool { return strings.Contains(said, phrase) }
	return slices.ContainsFunc([]string{"exchange_identification", "Connection closed by", "Connection reset by"}, says) &&
		!slices.ContainsFunc([]string{"open failed", "Permission denied", "verification failed", "Could not resolve", "connect to host"}, says)
}

func (s *SSH) startLogin(node int) (*login, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errors.New("the job has ended")
	}
	stdin, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	out, stdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	defer stdout.Close()
	words := s.command(node)
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Stdin, cmd.Stdout = stdin, stdout
	h, err := startHelper(cmd, syscall.SIGKILL, func(line string) { s.Log.Debug(s.Hosts[node] + ": " + line) })
	if err != nil {
		return nil, errors.Join(err, in.Close(), out.Close())
	}
	_, _ = in.WriteString(proc.LimitsLine(cmd.Process.Pid))
	l := &login{helper: h, in: in, out: out}
	s.logins = append(s.logins, l)
	return l, nil
}

// Close hangs up, which makes the agents exit, and waits for ssh.
func (s *SSH) Close(ctx context.Context, clean bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, l := range s.logins {
		_ = l.in.Close()
	}
	patience := time.Second
	if clean {
		// No more: a login script's background process can hold a session open for ever.
		patience = 3 * time.Second
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, l := range s.logins {
		if !l.await(ctx) {
			l.signal(syscall.SIGKILL)
		}
	}
	for _, l := range s.logins {
		<-l.ended
		_ = l.out.Close()
	}
}
