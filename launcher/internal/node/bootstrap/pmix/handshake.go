package pmix

import (
	"errors"
	"fmt"
	"slices"
)

// Environment returns the variables that lead a client to a server on a port of
// the loopback address, and make it speak as this package expects.
//
// PMIX_VERSION must be unset: told of any server after 3.1.4, some clients look
// for their neighbours elsewhere, and silently find none.
func Environment(namespace, hostName string, port int) []string {
	return []string{
		fmt.Sprintf("PMIX_SERVER_URI3=golaunch.0;tcp4://127.0.0.1:%d", port),
		"PMIX_NAMESPACE=" + namespace,
		"PMIX_HOSTNAME=" + hostName,
		"PMIX_SECURITY_MODE=native",
		"PMIX_GDS_MODULE=hash",
		"PMIX_BFROP_BUFFER_TYPE=PMIX_BFROP_BUFFER_NON_DESC",
	}
}

// version is a library's major, minor and patch numbers.
type version [3]int

func (v version) atLeast(other version) bool { return slices.Compare(v[:], other[:]) >= 0 }

// greet admits a rank of this node that knows the job's namespace. Whether the
// peer is the right user is for the owner of the socket to check: the
// credential here is only the client's word.
func (s *Session) greet(r *reader) error {
	const plainClient = 0
	r.terminated()    // security mechanism
	r.take(r.int32()) // credential
	role := r.uint8()
	namespace, rank, library := r.terminated(), r.int32(), r.terminated()
	if r.err != nil || role != plainClient || namespace != s.host.Job.Name || !s.node.Runs(rank) || s.isConnected(rank) {
		s.peer.Reply(packed{}.uint32(int(errNoPermissions)))
		return errors.New("the handshake was refused")
	}
	_, _ = fmt.Sscanf(library, "%d.%d.%d", &s.version[0], &s.version[1], &s.version[2])
	s.greeted, s.rank = true, rank
	s.latest[rank] = s
	s.peer.Identify(rank)
	s.peer.Reply(packed{}.uint32(int(success)).uint32(rank))
	return nil
}

// isConnected keeps a rank's child, which inherits its variables, from posing as it.
func (s *Service) isConnected(rank int) bool {
	return s.Unfinalized(rank) && !s.latest[rank].peer.Closed()
}
