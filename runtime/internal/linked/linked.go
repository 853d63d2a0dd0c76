// Package linked tells whether the program can use messages or calls.
//
// Such a program must be reachable from Init on, and joining its job takes the
// launcher's PMI descriptor. Any other program may want that descriptor for MPI.
// The linker knows which is which, since it drops functions that nothing calls.
package linked

import (
	"reflect"
	"runtime"
	"strings"
)

// Messages marks its caller as sending or receiving outside a collective.
//
//go:noinline
func Messages() {}

// HasMessages reports whether any function of the program calls Messages. To
// name that function here would keep it, so it is looked up in the program's
// table of functions, where it is a neighbour of this one.
//
//go:noinline
func HasMessages() bool {
	const reach, smallestFunction = 4096, 4
	here := reflect.ValueOf(HasMessages).Pointer()
	for address := here - reach; address < here+reach; address += smallestFunction {
		if strings.HasSuffix(runtime.FuncForPC(address).Name(), "/linked.Messages") {
			return true
		}
	}
	return false
}
