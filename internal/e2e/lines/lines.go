// Package lines is what the test worker prints and the tests expect.
package lines

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
)

// Report is a worker's account of where it runs.
type Report struct {
	ID      int
	Host    string
	CPUs    string
	Policy  string // of a mapping that it has just touched
	PagesOn []int  // the NUMA nodes that hold that mapping
	Env     map[string]string
}

// Of returns a writer's lines, without newlines. Each starts with the writer's
// one-digit number. Most are short, some take 1 MB, and all hold binary data.
// The data starts with a NUL, so that no part of a line can pass for a progress bar.
func Of(writer int) [][]byte {
	random := rand.NewChaCha8([32]byte{byte(writer)})
	all := make([][]byte, 2000)
	for i := range all {
		body := make([]byte, random.Uint64()%300)
		if i%700 == 5 {
			body = make([]byte, 1e6)
		}
		_, _ = random.Read(body)
		all[i] = append(fmt.Appendf(nil, "%d %d \x00", writer, i), bytes.ReplaceAll(body, []byte("\n"), []byte{0})...)
	}
	return all
}

// Write prints a writer's lines, each in several writes, the last with no newline.
func Write(w io.Writer, writer int) {
	for i, line := range Of(writer) {
		if i > 0 {
			_, _ = w.Write([]byte("\n"))
		}
		_, _ = w.Write(line[:len(line)/3])
		_, _ = w.Write(line[len(line)/3:])
	}
}
