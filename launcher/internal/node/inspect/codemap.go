package inspect

import (
	"fmt"
	"path"
	"strings"
)

// codeMap says which file each piece of a process's memory comes from.
type codeMap []mapping

type mapping struct {
	start, end, offset uint64
	file               string
}

// parseCodeMap reads a process's maps file.
func parseCodeMap(maps string) (code codeMap) {
	for line := range strings.Lines(maps) {
		var m mapping
		var permissions string
		_, err := fmt.Sscanf(line, "%x-%x %s %x", &m.start, &m.end, &permissions, &m.offset)
		if _, file, named := strings.Cut(line, "/"); err == nil && named {
			m.file = path.Base(strings.TrimSuffix(strings.TrimSpace(file), " (deleted)"))
			code = append(code, m)
		}
	}
	return code
}

// locate names an address by its file and offset, which are the same in every
// process. It returns "" for one that lies in no file.
func (code codeMap) locate(address uint64) string {
	for _, m := range code {
		if m.start <= address && address < m.end {
			return fmt.Sprintf("%s+%#x", m.file, address-m.start+m.offset)
		}
	}
	return ""
}
