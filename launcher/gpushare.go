package launcher

import (
	"errors"
	"fmt"

	"github.com/golaunch/golaunch/launcher/internal/base/joblog"
	"github.com/golaunch/golaunch/launcher/internal/plan/gpushare"
)

// GPUShare is how locales that have the same NVIDIA GPU share it.
type GPUShare string

// The ways to share a GPU. The empty one means ShareTime.
const (
	ShareTime  GPUShare = "time"  // the driver runs them in turn
	ShareMPS   GPUShare = "mps"   // they run at once, under an MPS daemon
	ShareSplit GPUShare = "split" // as ShareMPS, each held to an equal share
)

// ParseGPUMemory reads a size such as 512M or 10G, in powers of 1,024, for [Job.GPUMemory].
func ParseGPUMemory(text string) (bytes uint64, err error) { return gpushare.ParseSize(text) }

func (j *Job) usesMPS() bool {
	return j.GPUShare == ShareMPS || j.GPUShare == ShareSplit || j.GPUMemory > 0
}

func (j *Job) gpuSharing() gpushare.Settings {
	if !j.usesMPS() {
		return gpushare.Settings{}
	}
	return gpushare.Settings{Enabled: true, Split: j.GPUShare == ShareSplit, Memory: j.GPUMemory}.Within(j.environment())
}

func (j *Job) checkGPUSharing(why purpose, log *joblog.Log) error {
	switch j.GPUShare {
	case "", ShareMPS, ShareSplit:
	case ShareTime:
		if j.GPUMemory > 0 {
			log.Warn("only MPS can hold a locale to --gpu-memory, so the job runs as with --gpu-share mps, not time")
		}
	default:
		return fmt.Errorf("GPUShare is %q: set it to %s, %s or %s", j.GPUShare, ShareTime, ShareMPS, ShareSplit)
	}
	if why == forWrap && j.usesMPS() {
		return errors.New("--wrap leaves no process to supervise an MPS daemon; drop --gpu-share and --gpu-memory, or let golaunch start the job")
	}
	return nil
}
