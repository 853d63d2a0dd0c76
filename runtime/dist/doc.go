// Package dist has arrays, grids and boxes that are spread over a job's locales,
// or a team's, as with Chapel's block distribution. Their elements are of any
// type without pointers.
//
// The constructors, Save, UpdateHalo and Close are collectives. Get, Put, Gather,
// Scatter and the atomic operations need no call from the owner, and are complete
// when they return. As with Go's own memory, order a write and another locale's
// access to the same element by something else, such as a Barrier or a message.
//
// An array, grid or box in the argument or result of a call arrives as the
// receiver's own handle to it.
package dist
