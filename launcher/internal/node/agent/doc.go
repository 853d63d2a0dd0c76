// Package agent is golaunch's process on a node: it probes, binds, spawns and
// reaps the node's locales, and serves them PMI. It lasts as long as its link to
// the launcher. Package lifecycle makes its decisions, and this one carries them out.
//
// An agent adopts every orphan below it. A job has one run at a time, so "no
// children" means that nothing of the run is left. A farm has many, and starts each
// locale below the reaper of its partition.
//
// A keeper above the agent adopts orphans too, in case the agent is killed. The
// golaunch command is its own local agent's keeper.
package agent
