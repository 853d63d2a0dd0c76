// Package warn prints the runtime's warnings, each once in a process.
package warn

import (
	"fmt"
	"os"
	"sync"
)

var given sync.Map

// Once prints a warning on stderr, unless one with that subject has been printed.
func Once[Subject comparable](subject Subject, text string) {
	if _, wasGiven := given.LoadOrStore(subject, true); !wasGiven {
		fmt.Fprintln(os.Stderr, "golaunch runtime: warning:", text)
	}
}
