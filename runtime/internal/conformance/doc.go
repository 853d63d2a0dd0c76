// Package conformance is one test suite for every kind of device, with the
// pool and the scheduler on top, and the benchmarks that need a GPU. Each test
// runs on the CPU, and on a GPU if there is one.
package conformance
