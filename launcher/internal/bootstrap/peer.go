package bootstrap

import "github.com/golaunch/golaunch/launcher/internal/wire"

// Peer is how a codec acts on one process's connection.
type Peer interface {
	// Reply sends bytes to the process. It does not block, or keep the slice.
	Reply([]byte)
	// Abort ends the job with the code that the process gave.
	Abort(code int, reason string)
}

// ProgramOf returns which of the job's programs a locale runs.
func ProgramOf(job *wire.JobMap, locale int) int {
	for program, size := range job.Programs {
		if locale -= size; locale < 0 {
			return program
		}
	}
	return 0
}
