// Package observer is a node's end of inspections, the summary and the
// interactive terminal.
package observer
