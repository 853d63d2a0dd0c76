package wire

// AgentFlag is the first argument of every process that golaunch starts from its
// own executable. One of the modes below follows.
const AgentFlag = "--agent"

// How an agent reaches its launcher.
const (
	ModeLocal    = "local"    // a socket on stdout
	ModeEmbedded = "embedded" // a socket on stdin and stdout
	ModeSSH      = "ssh"      // stdin, which starts with the launcher's limits, and stdout
	ModeSlurm    = "slurm"    // TLS to the port that is the next argument; the key is on stdin
)

// ModePinger is the mode of a process that pings for a stopped launcher.
const ModePinger = "pinger"
