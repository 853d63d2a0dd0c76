package meter

import (
	"cmp"
	"encoding/json"
	"os"
	"time"
)

// ErrorFileVariable names the file in which torch's @record saves an exception.
const ErrorFileVariable = "TORCHELASTIC_ERROR_FILE"

// ReadTraceback returns the traceback in torch's error file, and when it was
// written, unless the file is missing or is left from before the locale started.
func ReadTraceback(path string, started time.Time) (traceback string, written time.Time) {
	const maxSize, coarseClock = 1 << 20, 10 * time.Millisecond
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxSize || info.ModTime().Before(started.Add(-coarseClock)) {
		return "", written
	}
	var file struct {
		Message struct {
			Message   string `json:"message"`
			ExtraInfo struct {
				Stack string `json:"py_callstack"`
			} `json:"extraInfo"`
		} `json:"message"`
	}
	data, _ := os.ReadFile(path)
	_ = json.Unmarshal(data, &file)
	return cmp.Or(file.Message.ExtraInfo.Stack, file.Message.Message), info.ModTime()
}
