// Package environ edits lists of KEY=VALUE variables.
package environ

import (
	"slices"
	"strings"
)

// List is variables in the form of os.Environ.
type List []string

// Key returns an entry's name.
func Key(entry string) string {
	key, _, _ := strings.Cut(entry, "=")
	return key
}

// Lookup finds a variable.
func (l List) Lookup(key string) (value string, found bool) {
	for _, entry := range slices.Backward(l) {
		if len(entry) > len(key) && entry[len(key)] == '=' && entry[:len(key)] == key {
			return entry[len(key)+1:], true
		}
	}
	return "", false
}

// Get returns a variable's value, or "".
func (l List) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}

// With returns a copy with changes made: KEY=VALUE sets, and a bare KEY
// removes. The last change of a key wins.
func (l List) With(changes ...string) List {
	out, _ := l.edit(changes)
	return out
}

// edit is With, and also says which changes end the result.
func (l List) edit(changes []string) (out List, setters []int) {
	last := make(map[string]int, len(changes))
	for i, change := range changes {
		last[Key(change)] = i
	}
	out, setters = make(List, 0, len(l)+len(changes)), make([]int, 0, len(changes))
	for _, entry := range l {
		if _, changed := last[Key(entry)]; !changed {
			out = append(out, entry)
		}
	}
	for i, change := range changes {
		if key := Key(change); key != change && last[key] == i {
			out, setters = append(out, change), append(setters, i)
		}
	}
	return out, setters
}

// Where returns the variables whose names match.
func (l List) Where(match func(key string) bool) List {
	return slices.DeleteFunc(slices.Clone(l), func(entry string) bool { return !match(Key(entry)) })
}

// DeviceLists names the variables that say which GPUs of one node are visible.
func DeviceLists() []string {
	return []string{"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK"}
}
