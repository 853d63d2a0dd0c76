// Package fabric holds the interfaces between the parts of package comm, so that
// none of them imports another.
//
// A [Network] moves frames: shared memory within a node, UCX between nodes, and
// Go's own memory in tests. Package match makes whole messages of those, and
// offers them as a [Port]. Calls, collectives and mailboxes each work on a Port of
// their own.
package fabric
