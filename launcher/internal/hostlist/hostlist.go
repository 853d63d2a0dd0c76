// Package hostlist reads the names of nodes: bracket lists such as
// a,n[01-04], and hostfiles.
package hostlist

import (
	"errors"
	"fmt"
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

var errTooMany = fmt.Errorf("there are more hosts than the limit of %d", MaxHosts)

// set is distinct hosts, in the order of their first mention.
type set struct {
	hosts    []string
	seen     map[string]bool
	mentions int
}

// Parse expands a list. Commas or spaces separate its entries, a :SLOTS ending
// is dropped, and a host that is named twice counts once.
func Parse(list string) ([]string, error) {
	var s set
	if err := s.addList(list); err != nil {
		return nil, err
	}
	if len(s.hosts) == 0 {
		return nil, errors.New("no host is named; write a list such as a,n[01-04]")
	}
	return s.hosts, nil
}

func (s *set) addList(list string) error {
	inside := false
	for entry := range strings.FieldsFuncSeq(list, func(r rune) bool {
		inside = r == '[' || inside && r != ']'
		return !inside && strings.ContainsRune(", \t\r\n", r)
	}) {
		if err := s.expand("", withoutSlots(entry)); errors.Is(err, errTooMany) {
			return err
		} else if err != nil {
			return fmt.Errorf("host %.60q %w", entry, err)
		}
	}
	return nil
}

// withoutSlots drops the count of host:4. An IPv6 address has more colons.
func withoutSlots(entry string) string {
	host, slots, _ := strings.Cut(entry, ":")
	if slots != "" && strings.Trim(slots, "0123456789") == "" {
		return host
	}
	return entry
}

// expand adds every host that starts with prefix and goes on as pattern says.
func (s *set) expand(prefix, pattern string) error {
	literal, rest, bracket := strings.Cut(pattern, "[")
	if len(prefix)+len(literal) > maxName {
		return fmt.Errorf("is longer than the limit of %d characters", maxName)
	}
	prefix += literal
	if !bracket {
		return s.add(prefix)
	}
	ranges, rest, closed := strings.Cut(rest, "]")
	if !closed {
		return errors.New("has a [ with no ]")
	}
	for span := range strings.SplitSeq(ranges, ",") {
		first, last, width, err := parseRange(strings.TrimSpace(span))
		for n := first; n <= last && err == nil; n++ {
			digits := strconv.FormatUint(n, 10)
			err = s.expand(prefix+strings.Repeat("0", max(0, width-len(digits)))+digits, rest)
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

func (s *set) add(host string) error {
	if s.mentions++; s.mentions > maxMentions {
		return fmt.Errorf("%w, or more than %d mentions of them", errTooMany, maxMentions)
	}
	key := strings.ToLower(host)
	if s.seen[key] {
		return nil
	}
	if err := check(host); err != nil {
		return err
	}
	if len(s.hosts) == MaxHosts {
		return errTooMany
	}
	if s.seen == nil {
		s.seen = map[string]bool{}
	}
	s.seen[key] = true
	s.hosts = append(s.hosts, host)
	return nil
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
			return errors.New("has a : that starts no slot count, and is no IPv6 address; give a port with --ssh")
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
