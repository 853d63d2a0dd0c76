// Package comm is how locales talk: messages, calls and collectives, as bytes.
//
// A Session joins its job through the launcher, once. From then on an endpoint
// matches messages with receives over the networks of package fabric: shm
// within a node and ucx between nodes. Where those do not reach, the
// collectives go on through the launcher.
package comm
