package main

import (
	"math"
	"strings"

	"github.com/golaunch/golaunch/partition"
)

// taskFlags are the flags for running many tasks in one launch.
func (c *command) taskFlags() group {
	j := &c.job
	return group{"Many tasks", []option{
		{name: "tasks", argument: "FILE", usage: "run each line as a task, or as PROGRAM's {}", set: text(&j.Tasks), common: true},
		{name: "task-locales", argument: "K", usage: "partitions for each task (default 1)", set: countBetween(&j.TaskLocales, 1, partition.MaxLocales)},
		{name: "task-time-limit", argument: "TIME", usage: "end a task after TIME", set: duration(&j.TaskTimeLimit, 0)},
		{name: "task-log", argument: "FILE", usage: "append a line of JSON as each try ends", set: text(&j.TaskLog)},
		{name: "resume", usage: "skip the tasks that the log shows as succeeded", set: enable(&j.Resume)},
		{name: "max-failures", argument: "N", usage: "start no more tasks after N have failed", set: countBetween(&j.MaxFailures, 1, math.MaxInt32)},
	}}
}

// needsTasks reports whether a flag means something only beside --tasks.
func needsTasks(o *option) bool {
	return strings.HasPrefix(o.name, "task-") || o.name == "resume" || o.name == "max-failures"
}
