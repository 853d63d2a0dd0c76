// Package examples holds programs to run under golaunch, one in each folder.
package examples
