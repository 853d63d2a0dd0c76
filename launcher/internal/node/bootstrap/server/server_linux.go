package server

import (
	"cmp"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/internal/contract"
	"github.com/golaunch/golaunch/launcher/internal/base/proc"
	"github.com/golaunch/golaunch/launcher/internal/node/bootstrap"
	"github.com/golaunch/golaunch/launcher/internal/node/bootstrap/pmi"
	"github.com/golaunch/golaunch/launcher/internal/node/bootstrap/pmix"
	"github.com/golaunch/golaunch/launcher/internal/wire"
	"github.com/golaunch/golaunch/topology"
)

// Config is what a server needs of its agent. The functions are called with the
// server's lock held, so they must not call the server.
type Config struct {
	Desk    *Desk // must be free
	Job     *wire.JobMap
	Node    int
	Locales []wire.Locale // the node's, in order of ID

	Topology    func() (*topology.Node, error)
	TempDir     func() (string, error) // makes the job's private folder on first use
	RemoveLater func(path string)      // has a path removed when the job ends
	Send        func(...wire.Message)  // to the launcher; must not block
}

// Server serves one run on one node. Any goroutine may call it.
type Server struct {
	config  Config
	ids     []int // of the node's locales
	env     []string
	desk    *Desk
	running sync.WaitGroup

	mu          sync.Mutex
	closed      bool
	node        *bootstrap.Node
	pmi         *pmi.Service
	pmix        *pmix.Service  // made for the first connection
	strangers   []*connection  // that await their PMIx handshake, oldest first
	sessions    []*pmi.Session // by local ID
	connections map[int]*connection
	byLocale    map[int][]*connection // some may have closed
	heldAborts  map[int]*abort        // by locale
	events      [64]unix.EpollEvent
	buffer      []byte
}

// Start begins to serve.
func Start(config Config) *Server {
	s := &Server{
		config: config, desk: config.Desk, ids: localesOn(config.Job, config.Node),
		sessions: make([]*pmi.Session, len(config.Locales)), connections: map[int]*connection{},
		byLocale: map[int][]*connection{}, heldAborts: map[int]*abort{},
	}
	s.node = bootstrap.NewNode(config.Job.Size(), s.ids, config.Send)
	s.pmi = pmi.NewService(config.Job, s.node, pmi.Host{Greeted: sync.OnceFunc(s.registerSegments), TopologyFile: sync.OnceValue(s.writeTopology)})
	s.env = append(s.pmi.Environment(), pmix.Environment(config.Job.Name, s.hostName(), s.desk.port)...)
	s.desk.seat(s)
	return s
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
	c, err := s.adopt(ends[0])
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

// Close frees every descriptor and goroutine of the server's own, and its desk.
func (s *Server) Close() {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return
	}
	s.closed = true
	s.dropAborts()
	for _, c := range s.connections {
		c.hangUp()
	}
	s.desk.server.Store(nil)
	s.mu.Unlock()
	s.running.Wait()
}

// serveReady reads once from each socket that has input, and reports if any had.
func (s *Server) serveReady() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed { // what is ready belongs to the next
		return true
	}
	ready := s.desk.set.Ready(s.events[:])
	for _, event := range ready {
		if c := s.connections[int(event.Fd)]; c != nil {
			c.read()
		} else if int(event.Fd) == int(s.desk.listener.Load()) {
			s.accept()
		}
	}
	return len(ready) > 0
}
