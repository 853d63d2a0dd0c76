// Package proc is the kernel's side of running locales: binding, finding a
// program, and finding and ending descendants.
package proc

// FloodSize is a transfer that half fills an ordinary pipe. Wide pipes cut a
// flood's context switches, but count against the user's quota, so only a pipe
// that has carried this much at once gets [WidenPipe].
const FloodSize = 32 << 10
