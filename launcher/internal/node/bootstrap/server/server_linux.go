package server

import (
	"cmp"
	"fmt"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/internal/contract"
	"github.com/golaunch/golaunch/launcher/internal/base/proc"
	"github.com/golaunch/golaunch/launcher/internal/node/bootstrap"
	"github.com/golaunch/golaunch/launcher/internal/node/bootstrap/pmi"
	"github.com/golaunch/golaunch/launcher/internal/node/bootstrap/pmix"
	"github.com/golaunch/golaunch/launcher/internal/node/pollset"
	"github.com/golaunch/golaunch/launcher/internal/wire"
	"github.com/golaunch/golaunch/topology"
)

// Config is what a server needs of its agent. The functions are called with the
// server's lock held, so they must not call the server.
type Config struct {
	Job     *wire.JobMap
	Node    int
	Locales []wire.Locale // the node's, in order of ID

	Topology    func() (*topology.Node, error)
	TempDir     func() (string, error) // makes the job's private folder on first use
	RemoveLater func(path string)      // has a path removed when the job ends
	Send        func(...wire.Message)  // to the launcher; must not block
	Spawned     <-chan struct{}        // closed once no more locales will start
}

// Server serves one attempt of a job on one node. Any goroutine may call it.
type Server struct {
	config  Config
	ids     []int // of the node's locales
	env     []string
	set     *pollset.Set
	running sync.WaitGroup

	mu          sync.Mutex
	closed      bool
	node        *bootstrap.Node
	pmi         *pmi.Service
	pmix        *pmix.Service // made for the first connection
	listener    listener
	sessions    []*pmi.Session // by local ID
	connections map[int]*connection
	byLocale    map[int][]*connection // some may have closed
	heldAborts  map[int]*abort        // by locale
	events      [64]unix.EpollEvent
	buffer      []byte
}

// Start begins to serve.
func Start(config Config) (*Server, error) {
	set, err := pollset.New(config.Spawned)
	if err != nil {
		return nil, fmt.Errorf("cannot watch the locales' PMI sockets: %w", err)
	}
	s := &Server{
		config: config, set: set, ids: localesOn(config.Job, config.Node),
		sessions: make([]*pmi.Session, len(config.Locales)), connections: map[int]*connection{},
		byLocale: map[int][]*connection{}, heldAborts: map[int]*abort{},
	}
	s.node = bootstrap.NewNode(config.Job.Size(), s.ids, config.Send)
	s.pmi = pmi.NewService(config.Job, s.node, pmi.Host{Greeted: sync.OnceFunc(s.registerSegments), TopologyFile: sync.OnceValue(s.writeTopology)})
	if err := s.listen(); err != nil {
		set.Close()
		return nil, fmt.Errorf("cannot open a PMIx port on 127.0.0.1: %w; --pmi none runs without one", err)
	}
	s.env = append(s.pmi.Environment(), pmix.Environment(config.Job.Name, s.hostName(), s.listener.port)...)
	s.running.Go(func() { set.Serve(s.serveReady) })
	return s, nil
}

func localesOn(job *wire.JobMap, node int) (ids []int) {
	first := 0
	for _, round := range job.Rounds {
		if turn := node - round.FirstNode; turn >= 0 && turn < round.Nodes {
			for i := range round.Each {
				ids = append(ids, first+turn*round.Each+i)
			}
		}
		first += round.Nodes * round.Each
	}
	return ids
}

var pmiSocketName = "descriptor " + strconv.Itoa(contract.PMIFD) + ", its PMI_FD"

// Open returns a locale's end of a new PMI socket, for the caller to close.
func (s *Server) Open(local int) (fd int, err error) {
	ends, err := proc.SocketPair()
	if err != nil {
		return 0, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	c, err := s.watch(ends[0])
	if err != nil {
		_ = unix.Close(ends[1])
		return 0, err
	}
	id := s.ids[local]
	s.sessions[local] = s.pmi.NewSession(id, s.config.Job.ProgramOf(id), c)
	c.Identify(id)
	c.name, c.codec = pmiSocketName, s.sessions[local]
	return ends[1], nil
}

// Env returns the variables that only this node knows, for all its locales.
func (s *Server) Env() []string { return s.env }

// Handle takes a message from the launcher.
func (s *Server) Handle(m wire.Bootstrap) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.node.Handle(m)
}

// Exited must be called before a locale's exit is reported. It serves what the
// locale had sent, so that an abort is heard first, and reports whether an MPI
// library in it had begun and not finalized.
func (s *Server) Exited(local, exitCode int) (unfinalized bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return false
	}
	id := s.ids[local]
	for _, c := range s.byLocale[id] {
		c.drain()
	}
	s.releaseAbort(id, exitCode)
	s.node.Exit(id)
	s.pmi.Exit(id)
	return s.sessions[local] != nil && s.sessions[local].Unfinalized() || s.pmix != nil && s.pmix.Unfinalized(id)
}

// Waiting says in words what a locale waits for, or returns "".
func (s *Server) Waiting(local int) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.node.Waiting(s.ids[local]), s.pmi.Waiting(s.ids[local]))
}

// Close frees every descriptor and goroutine. It waits for Config.Spawned.
func (s *Server) Close() {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return
	}
	s.closed = true
	s.stopListening()
	s.dropAborts()
	for _, c := range s.connections {
		c.hangUp()
	}
	s.mu.Unlock()
	s.set.Stop()
	s.running.Wait()
	s.set.Close()
}

// serveReady reads once from each socket that has input, and reports if any had.
func (s *Server) serveReady() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	ready := s.set.Ready(s.events[:])
	for _, event := range ready {
		if c := s.connections[int(event.Fd)]; c != nil {
			c.read()
		} else if int(event.Fd) == s.listener.fd {
			s.accept()
		}
	}
	return len(ready) > 0
}
