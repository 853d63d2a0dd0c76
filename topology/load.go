package topology

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/golaunch/golaunch/internal/patherr"
)

// Limits of a topology file.
const (
	maxFileSize = 64 << 20
	maxLevels   = 64
)

// Load reads a node from hwloc XML (1.x, 2.x or 3.x), a saved node, a folder
// that holds sys/, or an hwloc synthetic description such as
// "pack:2 numa:2 core:8 pu:2". It looks at neither this machine's CPUs nor the
// environment; see [Node.Visible].
func Load(source string) (node *Node, warnings []string, err error) {
	info, err := os.Stat(source)
	switch {
	case err == nil && info.IsDir():
		node, err = loadSysfs(source)
	case err == nil:
		node, warnings, err = loadFile(source)
	case looksSynthetic(source):
		node, err = parseSynthetic(source)
	default:
		err = fmt.Errorf(`%w; give an hwloc XML file, a saved JSON file, a folder that holds sys/, `+
			`or a description such as "pack:2 core:8 pu:2"`, patherr.Cause(err))
	}
	if err != nil {
		return nil, nil, fmt.Errorf("topology %.200q: %w", source, err)
	}
	return node, warnings, nil
}

// looksSynthetic tells a description from the name of a missing file.
func looksSynthetic(source string) bool {
	source = strings.TrimSpace(source)
	return !strings.ContainsAny(source, "/.") && (strings.ContainsAny(source, ":[") || isDigits(strings.ReplaceAll(source, " ", "")))
}

func loadFile(path string) (*Node, []string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, patherr.Cause(err)
	}
	defer file.Close()
	raw, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, nil, patherr.Cause(err)
	}
	if len(raw) > maxFileSize {
		return nil, nil, fmt.Errorf("the file is larger than the limit of %d MiB", maxFileSize>>20)
	}
	return parseFile(raw)
}

func parseFile(raw []byte) (*Node, []string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, nil, err
	}
	start := 0
	for start < len(text) {
		if length := commentLength(text[start:]); length > 0 {
			start += length
		} else if text[start] == ' ' || text[start] >= '\t' && text[start] <= '\r' {
			start++
		} else {
			break
		}
	}
	const makeOne = "make one with `lstopo FILE.xml` or `golaunch --show-topology --format json`"
	switch {
	case start == len(text):
		return nil, nil, errors.New("the file is empty; " + makeOne)
	case text[start] == '<':
		blank(text[:start])
		node, err := parseXML(text)
		return node, nil, err
	case text[start] == '{':
		return parseSaved(text)
	}
	line, _, _ := bytes.Cut(text[start:], []byte("\n"))
	return nil, nil, fmt.Errorf("%s: %.20q starts neither hwloc XML nor a saved topology; %s (a snapshot must be unpacked first)",
		place(text, start), bytes.TrimSpace(line), makeOne)
}

// commentLength returns the length of the #, // or /* */ comment that text
// starts with, or 0.
func commentLength(text []byte) int {
	end := "\n"
	switch {
	case bytes.HasPrefix(text, []byte("/*")):
		end = "*/"
	case text[0] != '#' && !bytes.HasPrefix(text, []byte("//")):
		return 0
	}
	_, rest, _ := bytes.Cut(text[1:], []byte(end))
	return len(text) - len(rest)
}

// blank overwrites text with spaces but keeps its lines, so places stay true.
func blank(text []byte) {
	for i, b := range text {
		if b != '\n' {
			text[i] = ' '
		}
	}
}

func place(text []byte, offset int) string {
	before := text[:min(max(offset, 0), len(text))]
	return fmt.Sprintf("line %d, column %d", bytes.Count(before, []byte("\n"))+1, len(before)-bytes.LastIndexByte(before, '\n'))
}
