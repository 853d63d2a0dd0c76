// Package server connects a node's locales to the job's store and fences. It
// owns the sockets, and leaves what is said on them to the PMI and PMIx codecs.
package server
