package contract

import (
	"fmt"
	"strings"
)

// Sizes that the PMI server advertises. Each counts C's closing NUL.
const (
	PMIMaxName  = 256
	PMIMaxKey   = 64
	PMIMaxValue = 1024
)

// PMIMaxLine bounds one request or reply, newline included.
const PMIMaxLine = 4096

// PMIMessage is the key=value fields of one PMI-1 line.
type PMIMessage map[string]string

// ParsePMI reads one line. A "value" field runs to the end of the line, since
// values may hold spaces.
func ParsePMI(line string) (PMIMessage, error) {
	if len(line) > PMIMaxLine {
		return nil, fmt.Errorf("PMI line is longer than the limit of %d bytes", PMIMaxLine)
	}
	message := PMIMessage{}
	rest := strings.TrimSuffix(line, "\n")
	for {
		rest = strings.TrimLeft(rest, " \t")
		if value, ok := strings.CutPrefix(rest, "value="); ok {
			message["value"] = value
			return message, nil
		}
		if rest == "" {
			return message, nil
		}
		var field string
		field, rest, _ = strings.Cut(rest, " ")
		// Words without "=" are the tail of a free-text message.
		if key, value, ok := strings.Cut(field, "="); ok && key != "" {
			message[key] = value
		} else if len(message) == 0 {
			return nil, fmt.Errorf("PMI line %.40q does not start with key=value", line)
		}
	}
}

// FormatPMI returns the line for a command and its alternating keys and
// values. A "value" field must come last.
func FormatPMI(command string, fields ...string) string {
	var line strings.Builder
	line.WriteString("cmd=" + command)
	for i := 0; i+1 < len(fields); i += 2 {
		line.WriteString(" " + fields[i] + "=" + fields[i+1])
	}
	line.WriteByte('\n')
	return line.String()
}
