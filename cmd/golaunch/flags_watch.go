package main

import (
	"time"

	"github.com/golaunch/golaunch/launcher"
)

// outputFlags are the flags for what a job prints and writes.
func (c *command) outputFlags() group {
	j := &c.job
	return group{"Output", []option{
		{name: "label", usage: "start each line with the locale's ID", set: enable(&j.Label), common: true},
		{name: "output-dir", argument: "DIR", usage: "write DIR/locale-ID.out and .err", set: text(&j.OutputDir), common: true},
		{name: "trace", argument: "FILE", usage: "write the runtime's timeline, for Perfetto", set: text(&j.TraceFile)},
		{name: "verbose", short: "v", usage: "log each locale's binding", set: enable(&j.Verbose), scope: anywhere, common: true},
		{name: "quiet", short: "q", usage: "drop warnings", set: enable(&j.Quiet), scope: anywhere},
	}}
}

// endingFlags are the flags for when and how a job ends.
func (c *command) endingFlags() group {
	j := &c.job
	return group{"Ending", []option{
		{name: "time-limit", argument: "TIME", usage: "end the job after TIME, such as 90s or 2h", set: duration(&j.TimeLimit, 0), common: true},
		{name: "grace", argument: "TIME", usage: "time between TERM and KILL (default 5s)", set: duration(&j.Grace, 0)},
		{name: "keep-going", usage: "run on after a locale fails", set: enable(&j.KeepGoing)},
		{name: "node-timeout", argument: "TIME", usage: "give up on a silent node (default " + launcher.DefaultNodeTimeout.String() + ")", set: duration(&j.NodeTimeout, 100*time.Millisecond)},
	}}
}
