package environ

import (
	"slices"
	"strings"
)

// Editor is [List.With] for many sets of changes to one list. It allocates
// nothing while each set has the keys of the one before, as locales' sets do.
type Editor struct {
	base    List
	changes []string // the last set whose keys differed
	result  List
	setters []int // the index in changes of each entry at the end of result
}

// NewEditor returns an editor of a list, which it does not change.
func NewEditor(base List) *Editor { return &Editor{base: base} }

// With returns the list with changes made. The result lasts until the next call.
func (e *Editor) With(changes ...string) List {
	if e.result == nil || !slices.EqualFunc(changes, e.changes, sameEffectOnKeys) {
		e.changes = slices.Clone(changes)
		e.result, e.setters = e.base.edit(changes)
	}
	set := e.result[len(e.result)-len(e.setters):]
	for i, setter := range e.setters {
		set[i] = changes[setter]
	}
	return e.result
}

// sameEffectOnKeys reports whether two changes both set, or both remove, one key.
func sameEffectOnKeys(a, b string) bool {
	end := strings.IndexByte(a, '=')
	return a == b || end >= 0 && strings.HasPrefix(b, a[:end+1])
}
