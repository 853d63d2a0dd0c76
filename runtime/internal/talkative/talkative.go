// Package talkative tells whether the program has messages or calls.
//
// Such a program must be reachable from Init on, even on a locale that never talks
// itself, and joining its job takes the launcher's PMI descriptor. Any other
// program may want that descriptor for MPI. Until Close, both can run the very same
// instructions, so only what the program was built with tells them apart.
//
// The functions that talk therefore declare it by using a type that nothing else
// does. That depends on no address, name or order of code.
package talkative

import "reflect"

// Mark has a method, which a struct that embeds it gets only from the compiler.
type Mark struct{}

// Talk does nothing.
func (*Mark) Talk() {}

// Declare marks its caller as talking outside a collective. It need not run.
//
//go:noinline
func Declare() reflect.Type { return reflect.TypeFor[*struct{ Mark }]() }

// IsDeclared reports whether any function of the program calls Declare. Package
// reflect must return the compiled type if the program has one, and otherwise
// makes one without methods.
func IsDeclared() bool {
	embedding := reflect.StructOf([]reflect.StructField{{Name: "Mark", Type: reflect.TypeFor[Mark](), Anonymous: true}})
	return reflect.PointerTo(embedding).NumMethod() > 0
}
