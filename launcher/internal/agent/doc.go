// Package agent is golaunch's process on a node: it probes, binds, spawns and
// supervises the node's locales, and serves them PMI.
//
// An agent adopts every orphan below it, so "no children" means that nothing
// of the job is left. Something above it does the same, in case the agent is
// killed: the launcher, or on a remote node a keeper process.
package agent

// Flag is the first argument of an agent. Its mode follows.
const Flag = "--agent"

// How an agent reaches its launcher.
const (
	Local = "local" // a socket on stdout
	SSH   = "ssh"   // stdin and stdout
	Slurm = "slurm" // TLS to the port that is the next argument; the key is on stdin
)
