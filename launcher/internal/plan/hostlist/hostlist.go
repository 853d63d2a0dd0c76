// Package hostlist reads nodes and their slots: from bracket lists such as
// a,n[01-04]:4, from hostfiles, and from the variables of PBS, LSF and Grid Engine.
package hostlist

import (
	"errors"
	"fmt"
	"iter"
	"net/netip"
	"strconv"
	"strings"

	"github.com/golaunch/golaunch/partition"
)

// MaxHosts is the most nodes of one job.
const MaxHosts = partition.MaxNodes

const (
	maxName = 255
	// maxMentions bounds the work that repeats can cause.
	maxMentions = 1 << 19
)

var (
	errTooMany = fmt.Errorf("there are more hosts than the limit of %d", MaxHosts)
	errNoHost  = errors.New("no host is named; write a list such as a,n[01-04]")
)

// Expand returns every name in a list such as a,n[01-04], repeats included.
func Expand(list string) ([]string, error) {
	var names []string
	var e expander
	for entry := range entries(list) {
		if err := e.expand(entry, func(name string) error { names = append(names, name); return nil }); err != nil {
			return nil, err
		}
	}
	if len(names) == 0 {
		return nil, errNoHost
	}
	return names, nil
}

// entries splits a list at the commas and spaces outside brackets.
func entries(list string) iter.Seq[string] {
	inside := false
	return strings.FieldsFuncSeq(list, func(r rune) bool {
		inside = r == '[' || inside && r != ']'
		return !inside && strings.ContainsRune(", \t\r\n", r)
	})
}

// expander counts the names that it has produced.
type expander struct{ mentions int }

// expand calls add with each name that a pattern stands for.
func (e *expander) expand(pattern string, add func(name string) error) error {
	err := e.expandAfter("", pattern, add)
	if err == nil || errors.Is(err, errTooMany) {
		return err
	}
	return fmt.Errorf("host %.60q %w", pattern, err)
}

func (e *expander) expandAfter(prefix, pattern string, add func(string) error) error {
	literal, rest, bracket := strings.Cut(pattern, "[")
	if len(prefix)+len(literal) > maxName {
		return fmt.Errorf("is longer than the limit of %d characters", maxName)
	}
	prefix += literal
	if !bracket {
		if e.mentions++; e.mentions > maxMentions {
			return fmt.Errorf("%w, or more than %d mentions of them", errTooMany, maxMentions)
		}
		if err := check(prefix); err != nil {
			return err
		}
		return add(prefix)
	}
	ranges, rest, closed := strings.Cut(rest, "]")
	if !closed {
		return errors.New("has a [ with no ]")
	}
	for span := range strings.SplitSeq(ranges, ",") {
		first, last, width, err := parseRange(strings.TrimSpace(span))
		for n := first; n <= last && err == nil; n++ {
			digits := strconv.FormatUint(n, 10)
			err = e.expandAfter(prefix+strings.Repeat("0", max(0, width-len(digits)))+digits, rest, add)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func parseRange(span string) (first, last uint64, width int, err error) {
	from, to, isRange := strings.Cut(span, "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.ParseUint(from, 10, 63)
	last, lastErr := strconv.ParseUint(to, 10, 63)
	if errors.Is(lastErr, strconv.ErrRange) && isRange {
		return 0, 0, 0, errTooMany
	}
	if firstErr != nil || lastErr != nil || last < first {
		return 0, 0, 0, fmt.Errorf("has the bad range %.30q; write rising numbers, as in n[01-04,07]", span)
	}
	return first, last, len(from), nil
}

// check allows [USER@]NAME, and nothing that ssh or a shell could take for more.
func check(host string) error {
	for part := range strings.SplitSeq(host, "@") {
		if part == "" {
			return errors.New("has an empty name; write HOST or USER@HOST")
		}
		if part[0] == '-' {
			return errors.New("starts with -, which ssh would take for an option; put options in --ssh")
		}
		if strings.Contains(part, ":") && !isAddress(part) {
			return errors.New("has a : that starts no slot count, and is no IPv6 address; give a port with --ssh, or with port= in a hostfile")
		}
		for _, r := range part {
			alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
			if !alphanumeric && !strings.ContainsRune("._-:%", r) {
				return fmt.Errorf("holds %q, which no host name does", r)
			}
		}
	}
	return nil
}

func isAddress(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

// Summary names the first few hosts for a message.
func Summary(hosts []string) string {
	const shown = 4
	if len(hosts) <= shown {
		return strings.Join(hosts, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(hosts[:shown], ", "), len(hosts)-shown)
}
