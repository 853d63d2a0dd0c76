// Package agent is golaunch's process on a node: it probes, binds, spawns and
// supervises the node's locales, and serves them PMI. It lasts as long as its
// link to the launcher, and runs one attempt of the job after another.
//
// An agent adopts every orphan below it, so "no children" means that nothing
// of an attempt is left. A keeper above it does the same, in case the agent is
// killed. The golaunch command is its own local agent's keeper.
package agent

// Flag is the first argument of an agent. Its mode follows.
const Flag = "--agent"

// How an agent reaches its launcher.
const (
	Local    = "local"    // a socket on stdout
	Embedded = "embedded" // a socket on stdin and stdout
	SSH      = "ssh"      // stdin, which starts with the launcher's limits, and stdout
	Slurm    = "slurm"    // TLS to the port that is the next argument; the key is on stdin
)

// StandIn is the mode of a process that pings for a stopped launcher.
const StandIn = "stand-in"
