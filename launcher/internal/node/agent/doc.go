// Package agent is golaunch's process on a node: it probes, binds, spawns and
// supervises the node's locales, and serves them PMI. It lasts as long as its
// link to the launcher, and runs one attempt of the job after another.
//
// An agent adopts every orphan below it, so "no children" means that nothing
// of an attempt is left. A keeper above it does the same, in case the agent is
// killed. The golaunch command is its own local agent's keeper.
package agent
