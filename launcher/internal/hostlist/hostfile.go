package hostlist

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileSize = 64 << 20
	maxLines    = 1 << 23 // PBS names a host once for each core
)

// ReadFile reads a hostfile in plain, Open MPI (host slots=4), Hydra (host:4)
// or PBS (one line a core) form. Slot counts are ignored.
func ReadFile(path string) ([]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("hostfile %q: %w", path, errors.Unwrap(err))
	}
	defer file.Close()
	hosts, err := read(file)
	if err != nil {
		return nil, fmt.Errorf("hostfile %q: %w", path, err)
	}
	return hosts, nil
}

func read(r io.Reader) ([]string, error) {
	limited := &io.LimitedReader{R: r, N: maxFileSize + 1}
	lines := bufio.NewScanner(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)))
	var s set
	number, previous := 1, ""
	for ; lines.Scan(); number++ {
		if limited.N == 0 || number > maxLines {
			return nil, fmt.Errorf("it is past the limit of %d MiB or %d lines", maxFileSize>>20, maxLines)
		}
		if string(lines.Bytes()) == previous {
			continue
		}
		previous = lines.Text()
		if err := s.addLine(previous); err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return nil, fmt.Errorf("line %d is past the limit of %d KiB; a hostfile names one host on each line", number, bufio.MaxScanTokenSize>>10)
	} else if err != nil {
		return nil, err
	}
	if len(s.hosts) == 0 {
		return nil, errors.New("it names no host; write one on each line")
	}
	return s.hosts, nil
}

func (s *set) addLine(line string) error {
	line, _, _ = strings.Cut(line, "#")
	if strings.Contains(strings.TrimSpace(line), "\r") {
		return errors.New("its lines end in a bare carriage return; save it with LF or CRLF endings")
	}
	words := strings.Fields(strings.ReplaceAll(line, "=", " = "))
	if len(words) == 0 {
		return nil
	}
	host, options := words[0], words[1:]
	for ; len(options) >= 3 && options[1] == "="; options = options[3:] {
		if key := strings.ToLower(options[0]); key == "user" || key == "username" {
			host = options[2] + "@" + host
		}
	}
	if err := s.addList(host); err != nil {
		return err
	}
	if len(options) > 0 {
		return fmt.Errorf("%.40q follows the host; write one host on each line, as HOST, HOST:4 or HOST slots=4", options[0])
	}
	return nil
}
