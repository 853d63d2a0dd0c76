package bootstrap

import "github.com/golaunch/golaunch/launcher/internal/wire"

// ProgramOf returns which of the job's programs a locale runs.
func ProgramOf(job *wire.JobMap, locale int) int {
	for program, size := range job.Programs {
		if locale -= size; locale < 0 {
			return program
		}
	}
	return 0
}
