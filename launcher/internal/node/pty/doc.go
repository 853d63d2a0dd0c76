// Package pty gives the interactive locale a pseudo-terminal of its own.
package pty
