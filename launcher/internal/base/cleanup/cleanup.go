// Package cleanup keeps a list of the files that a job must not leave behind. An
// agent writes it, and shares it with the process above it, which removes them if
// the agent is killed.
package cleanup

import (
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
)

// List is such a list. Any goroutine may use it.
type List struct {
	mu   sync.Mutex
	file *os.File // paths, each ending in NUL
	size int64
}

// FromDescriptor returns the list that a parent passed down.
func FromDescriptor(fd uintptr) *List { return &List{file: os.NewFile(fd, "cleanup")} }

// Descriptor is for passing the list to a child.
func (l *List) Descriptor() uintptr { return l.file.Fd() }

// Add lists a file or a folder.
func (l *List) Add(path string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.add(path)
}

func (l *List) add(path string) {
	n, _ := l.file.WriteAt([]byte(path+"\x00"), l.size)
	l.size += int64(n)
}

// Remove removes all that is listed, except what it is told to keep.
func (l *List) Remove(keep ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	content, _ := io.ReadAll(io.NewSectionReader(l.file, 0, math.MaxInt64))
	if len(content) == 0 {
		return
	}
	paths := strings.Split(string(content), "\x00")
	paths = paths[:len(paths)-1] // the last is empty, or was cut short
	var kept []string
	for _, path := range paths {
		if slices.Contains(keep, path) {
			kept = append(kept, path)
		} else {
			_ = os.RemoveAll(path)
		}
	}
	// Another job may take a name that is free again.
	l.size, _ = 0, l.file.Truncate(0)
	for _, path := range kept {
		l.add(path)
	}
}

// Close frees the list.
func (l *List) Close() { _ = l.file.Close() }
