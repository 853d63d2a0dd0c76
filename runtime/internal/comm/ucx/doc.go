// Package ucx carries frames between nodes with UCX, which brings InfiniBand,
// RoCE and TCP. The library is loaded at run time, so a build needs only a C
// compiler.
//
// Each frame is an active message that starts with the job's secret.
// UCX has no authentication, so whatever lacks that is dropped here. Nothing is
// encrypted.
package ucx
