// Package proc is the kernel's side of running locales: binding, finding a
// program, and finding and ending descendants.
package proc
