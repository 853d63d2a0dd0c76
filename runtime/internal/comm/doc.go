// Package comm is how locales talk: messages, calls and collectives, as bytes.
//
// It joins a job through the launcher, once, and puts these parts together. They
// know each other only through the interfaces of package fabric.
//
//	shm, ucx, memnet   networks: within a node, between nodes, and in one process
//	match              whole messages, paired with receives on ports
//	calls              functions that run on other locales
//	collective         what all locales of a team do together
//	mailbox            small items, gathered into large messages
//	deadlock           whether the whole job waits for ever
//
// Where no network reaches, the collectives go on through the launcher.
package comm
