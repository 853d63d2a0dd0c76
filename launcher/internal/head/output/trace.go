package output

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"time"
)

// timeline joins the locales' trace events, one to a line, into a Chrome trace.
type timeline struct {
	file       *os.File
	out        *bufio.Writer
	unfinished map[int][]byte
}

// newTimeline begins the file with a named row for each locale.
func newTimeline(path string, locales int, host func(locale int) string) (*timeline, error) {
	// os.Create would also open a pipe for reading, and so hide that its reader has gone.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return nil, err
	}
	t := &timeline{file: file, out: bufio.NewWriter(file), unfinished: map[int][]byte{}}
	separator := `{"displayTimeUnit":"ms","traceEvents":[`
	for locale := range locales {
		name, _ := json.Marshal(fmt.Sprintf("locale %d (%s)", locale, host(locale)))
		fmt.Fprintf(t.out, "%s\n"+`{"ph":"M","name":"process_name","pid":%d,"args":{"name":%s}}`, separator, locale, name)
		separator = ","
	}
	return t, nil
}

// write drops what is not a whole event, such as what a killed locale
// left unfinished, so that the file always opens.
func (t *timeline) write(from source, data []byte, _ time.Duration) error {
	for piece := range bytes.Lines(data) {
		line := t.unfinished[from.locale]
		line = append(line, piece...)
		if line[len(line)-1] != '\n' && len(line) <= maxLine {
			t.unfinished[from.locale] = line
			break
		}
		if line[0] == '{' && json.Valid(line) {
			_, _ = t.out.WriteString(",\n")
			if _, err := t.out.Write(bytes.TrimSpace(line)); err != nil {
				return err
			}
		}
		t.unfinished[from.locale] = line[:0]
	}
	return nil
}

func (t *timeline) endRun(*Run) error {
	clear(t.unfinished)
	return nil
}

func (t *timeline) flush(time.Duration) (time.Duration, error) { return 0, t.out.Flush() }

func (t *timeline) close() error {
	_, _ = t.out.WriteString("\n]}\n")
	return cmp.Or(t.out.Flush(), t.file.Close())
}
