package transport

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/kballard/go-shellquote"

	"github.com/golaunch/golaunch/launcher/internal/agent"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// SSH talks to each agent over the stdin and stdout of a remote shell. Only the
// agent's path is on the command line.
type SSH struct {
	Hosts     []string
	Shell     []string // run as Shell HOST COMMAND; empty means OpenSSH
	AgentPath string
	Timeout   time.Duration // for an agent to answer
	Log       hclog.Logger

	mu       sync.Mutex
	closed   bool
	sessions []*sshSession
}

type sshSession struct {
	*helper
	in, out *os.File
}

// maxHandshakes keeps a large job's logins from starving each other into
// their time-out.
const maxHandshakes = 128

func (s *SSH) command(host string) []string {
	shell := s.Shell
	if len(shell) == 0 {
		shell = []string{"ssh", "-xT", "-oBatchMode=yes", "--"}
	}
	return append(slices.Clip(shell), host, shellquote.Join("exec", s.AgentPath, agent.Flag, agent.SSH))
}

// Commands returns one line for each host.
func (s *SSH) Commands() []string {
	lines := make([]string, len(s.Hosts))
	for i, host := range s.Hosts {
		lines[i] = shellquote.Join(s.command(host)...)
	}
	return lines
}

// Start logs in to the hosts side by side.
func (s *SSH) Start(arrive func(Arrival)) error {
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

func (s *SSH) connect(node int) Arrival {
	session, err := s.login(s.Hosts[node])
	if err != nil {
		return Arrival{Node: node, Err: err}
	}
	reader := bufio.NewReader(session.out)
	deadline := time.Now().Add(s.Timeout)
	_ = session.out.SetReadDeadline(deadline)
	_, err = wire.AwaitGreeting(reader)
	switch {
	case err == nil:
		_ = session.out.SetReadDeadline(time.Time{})
		return Arrival{Node: node, Conn: wire.NewConn(reader, session.in), Postmortem: session.postmortem}
	case !errors.Is(err, wire.ErrNoGreeting):
	case time.Now().After(deadline):
		err = fmt.Errorf("%w within %v; check that ssh reaches it, or raise --node-timeout", err, s.Timeout)
	default:
		err = fmt.Errorf("%w (%s); check that ssh logs in without a prompt and that golaunch is at %s there, or give --agent-path", err, session.postmortem(), s.AgentPath)
	}
	return Arrival{Node: node, Err: err}
}

func (s *SSH) login(host string) (*sshSession, error) {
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
	words := s.command(host)
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Stdin, cmd.Stdout = stdin, stdout
	h, err := startHelper(cmd, syscall.SIGKILL, func(line string) { s.Log.Debug(host + ": " + line) })
	if err != nil {
		return nil, errors.Join(err, in.Close(), out.Close())
	}
	session := &sshSession{helper: h, in: in, out: out}
	s.sessions = append(s.sessions, session)
	return session, nil
}

// Close hangs up, which makes the agents exit, and waits for ssh.
func (s *SSH) Close(ctx context.Context, clean bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, session := range s.sessions {
		_ = session.in.Close()
	}
	patience := time.Second
	if clean {
		// No more: a login script's background process can hold a session open for ever.
		patience = 3 * time.Second
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, session := range s.sessions {
		if !session.await(ctx) {
			session.signal(syscall.SIGKILL)
		}
	}
	for _, session := range s.sessions {
		<-session.ended
		_ = session.out.Close()
	}
}
