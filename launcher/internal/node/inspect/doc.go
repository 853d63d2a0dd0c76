// Package inspect finds out what locales are doing: [Look] reads /proc, and
// [TakeStacks] runs a debugger.
package inspect
