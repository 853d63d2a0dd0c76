// Package mps runs a job's locales under NVIDIA's Multi-Process Service on one node.
//
// The agent holds a [Service], and a helper process does the work. The helper is
// the agent's sibling, not its child, so the daemon and its server are out of
// reach of the signals that end locales, and last from one attempt to the next.
// It stops them when its socket from the agent closes, however that comes about.
package mps

// Control is NVIDIA's program that is both the daemon and the way to talk to it.
const Control = "nvidia-cuda-mps-control"
