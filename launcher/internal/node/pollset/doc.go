// Package pollset waits on many descriptors for the price of one goroutine and
// no thread: a set is an epoll descriptor that Go's own poller watches.
package pollset
