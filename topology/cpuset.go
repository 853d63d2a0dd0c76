package topology

import (
	"fmt"
	"iter"
	"math/bits"
	"strconv"
	"strings"
)

// MaxCPUs bounds CPU numbers: every one is below it.
const MaxCPUs = 16384

// CPUSet is an immutable set of the operating system's CPU numbers. The zero
// value is empty. Sets can be compared with == and used as map keys.
type CPUSet struct {
	// Bit b of mask[i] is CPU 8*(skip+i)+b. Neither end of mask is a zero
	// byte, which gives every set one form.
	skip int
	mask string
}

// NewCPUSet returns the set of the given CPUs. It panics if one is negative
// or not below MaxCPUs.
func NewCPUSet(cpus ...int) CPUSet {
	low, high := MaxCPUs, 0
	for _, cpu := range cpus {
		if cpu < 0 || cpu >= MaxCPUs {
			panic(fmt.Sprintf("topology: CPU %d is outside 0-%d", cpu, MaxCPUs-1))
		}
		low, high = min(low, cpu), max(high, cpu)
	}
	if len(cpus) == 0 {
		return CPUSet{}
	}
	mask := make([]byte, high/8-low/8+1)
	for _, cpu := range cpus {
		mask[cpu/8-low/8] |= 1 << (cpu % 8)
	}
	return CPUSet{low / 8, string(mask)}
}

// trimmedSet builds a set from a mask that may have zero bytes at its ends.
func trimmedSet(skip int, mask []byte) CPUSet {
	for len(mask) > 0 && mask[0] == 0 {
		skip, mask = skip+1, mask[1:]
	}
	for len(mask) > 0 && mask[len(mask)-1] == 0 {
		mask = mask[:len(mask)-1]
	}
	if len(mask) == 0 {
		return CPUSet{}
	}
	return CPUSet{skip, string(mask)}
}

// ParseCPUSet reads a Linux CPU list such as "0-3,8". An empty list is the
// empty set.
func ParseCPUSet(list string) (CPUSet, error) {
	list = strings.TrimSpace(list)
	if list == "" {
		return CPUSet{}, nil
	}
	var mask [MaxCPUs / 8]byte
	low, high, named := MaxCPUs, 0, 0
	for entry := range strings.SplitSeq(list, ",") {
		first, last, err := parseCPURange(entry)
		if err != nil {
			return CPUSet{}, fmt.Errorf("CPU list %.40q: %w", list, err)
		}
		if named += last - first + 1; named > MaxCPUs {
			return CPUSet{}, fmt.Errorf("CPU list %.40q repeats CPUs past the limit of %d", list, MaxCPUs)
		}
		low, high = min(low, first), max(high, last)
		for cpu := first; cpu <= last; cpu++ {
			if cpu%8 == 0 && cpu+7 <= last {
				mask[cpu/8] = 0xff
				cpu += 7
				continue
			}
			mask[cpu/8] |= 1 << (cpu % 8)
		}
	}
	return trimmedSet(low/8, mask[low/8:high/8+1]), nil
}

func parseCPURange(entry string) (first, last int, err error) {
	from, to, isRange := strings.Cut(entry, "-")
	if !isRange {
		to = from
	}
	var ends [2]int
	for i, text := range [2]string{from, to} {
		text = strings.TrimSpace(text)
		if !isDigits(text) {
			return 0, 0, fmt.Errorf("%.20q is not a number or a range such as 0-3", entry)
		}
		if ends[i], err = strconv.Atoi(text); err != nil || ends[i] >= MaxCPUs {
			return 0, 0, fmt.Errorf("CPU %.20s is past the limit: CPU numbers must be below %d", text, MaxCPUs)
		}
	}
	if ends[0] > ends[1] {
		return 0, 0, fmt.Errorf("range %d-%d runs backwards", ends[0], ends[1])
	}
	return ends[0], ends[1], nil
}

func isDigits(text string) bool {
	return text != "" && strings.Trim(text, "0123456789") == ""
}

// parseCPUMask reads the hexadecimal masks of sysfs and hwloc: 32-bit words
// between commas, the highest first. hwloc leaves zero words empty, and starts
// an endless set with "0xf...f".
func parseCPUMask(text string) (CPUSet, error) {
	words, endless := strings.CutPrefix(strings.TrimSpace(text), "0xf...f")
	words = strings.TrimPrefix(words, ",")
	var mask [MaxCPUs / 8]byte
	size := 0
	for rest := words; rest != ""; size += 4 {
		comma := strings.LastIndexByte(rest, ',')
		digits := strings.TrimPrefix(strings.TrimSpace(rest[comma+1:]), "0x")
		rest = rest[:max(comma, 0)]
		if digits == "" {
			continue
		}
		word, err := strconv.ParseUint(digits, 16, 32)
		if err != nil {
			return CPUSet{}, fmt.Errorf("%.40q is not a hexadecimal CPU mask", text)
		}
		if word == 0 {
			continue
		}
		if size >= len(mask) {
			return CPUSet{}, fmt.Errorf("CPU mask %.40q is past the limit: CPU numbers must be below %d", text, MaxCPUs)
		}
		for i := range 4 {
			mask[size+i] = byte(word >> (8 * i))
		}
	}
	for ; endless && size < len(mask); size++ {
		mask[size] = 0xff
	}
	return trimmedSet(0, mask[:min(size, len(mask))]), nil
}

// All yields the CPUs in ascending order.
func (s CPUSet) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range len(s.mask) {
			for b := s.mask[i]; b != 0; b &= b - 1 {
				if !yield(8*(s.skip+i) + bits.TrailingZeros8(b)) {
					return
				}
			}
		}
	}
}

// List returns the CPUs in ascending order.
func (s CPUSet) List() []int {
	list := make([]int, 0, s.Len())
	for cpu := range s.All() {
		list = append(list, cpu)
	}
	return list
}

// Len returns the number of CPUs.
func (s CPUSet) Len() int {
	n := 0
	for i := range len(s.mask) {
		n += bits.OnesCount8(s.mask[i])
	}
	return n
}

// IsEmpty reports whether the set has no CPU.
func (s CPUSet) IsEmpty() bool { return s.mask == "" }

// First returns the lowest CPU, or -1 if there is none.
func (s CPUSet) First() int {
	if s.IsEmpty() {
		return -1
	}
	return 8*s.skip + bits.TrailingZeros8(s.mask[0])
}

// Contains reports whether the CPU is in the set.
func (s CPUSet) Contains(cpu int) bool {
	return cpu >= 0 && s.byteAt(cpu/8)&(1<<(cpu%8)) != 0
}

func (s CPUSet) byteAt(i int) byte {
	if i < s.skip || i >= s.end() {
		return 0
	}
	return s.mask[i-s.skip]
}

func (s CPUSet) end() int { return s.skip + len(s.mask) }

// Equal reports whether the sets hold the same CPUs.
func (s CPUSet) Equal(other CPUSet) bool { return s == other }

// SubsetOf reports whether every CPU of s is in other.
func (s CPUSet) SubsetOf(other CPUSet) bool {
	for i := range len(s.mask) {
		if s.mask[i] != 0 && s.mask[i]&^other.byteAt(s.skip+i) != 0 {
			return false
		}
	}
	return true
}

// Union returns the CPUs that are in s or in any of the others.
func (s CPUSet) Union(others ...CPUSet) CPUSet {
	var mask [MaxCPUs / 8]byte
	low, high := len(mask), 0
	add := func(set CPUSet) {
		if set.IsEmpty() {
			return
		}
		low, high = min(low, set.skip), max(high, set.end())
		into := mask[set.skip:set.end()]
		for i := range into {
			into[i] |= set.mask[i]
		}
	}
	add(s)
	for _, other := range others {
		add(other)
	}
	return trimmedSet(low, mask[min(low, high):high])
}

// Intersect returns the CPUs that are in both sets.
func (s CPUSet) Intersect(other CPUSet) CPUSet {
	low, high := max(s.skip, other.skip), min(s.end(), other.end())
	mask := make([]byte, max(high-low, 0))
	for i := range mask {
		mask[i] = s.mask[low+i-s.skip] & other.mask[low+i-other.skip]
	}
	return trimmedSet(low, mask)
}

// Without returns the CPUs of s that are not in other.
func (s CPUSet) Without(other CPUSet) CPUSet {
	mask := []byte(s.mask)
	for i := range mask {
		mask[i] &^= other.byteAt(s.skip + i)
	}
	return trimmedSet(s.skip, mask)
}

// String returns the set as a Linux CPU list, such as "0-3,8".
func (s CPUSet) String() string {
	var list []byte
	first, last := -1, -1
	flush := func() {
		if first < 0 {
			return
		}
		if len(list) > 0 {
			list = append(list, ',')
		}
		list = strconv.AppendInt(list, int64(first), 10)
		if last > first {
			list = strconv.AppendInt(append(list, '-'), int64(last), 10)
		}
	}
	for cpu := range s.All() {
		if first < 0 || cpu != last+1 {
			flush()
			first = cpu
		}
		last = cpu
	}
	flush()
	return string(list)
}

// MarshalText returns the set as a Linux CPU list.
func (s CPUSet) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a Linux CPU list.
func (s *CPUSet) UnmarshalText(text []byte) (err error) {
	*s, err = ParseCPUSet(string(text))
	return err
}
