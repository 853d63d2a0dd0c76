// Package shm carries frames between the locales of one node, and gives them
// memory to share.
//
// A locale that first talks to another makes a ring for what it sends, and
// passes that over a Unix socket. The socket stays open: a byte on it wakes a
// sleeper, and its end shows that the peer has gone. Neither the memory nor the
// sockets have a name in any file system, so the kernel frees them however the
// job ends.
package shm
