package codec

import (
	"errors"
	"reflect"
	"sync"
)

// Handle is a field of an object of which each locale has a part. A pointer to such
// an object travels as its ID, and arrives as a pointer to the receiver's part.
type Handle struct{ id uint64 }

// ID is the same on all locales that have a part of the object.
func (h *Handle) ID() uint64 { return h.id }

// Handles holds one locale's parts. It is safe for concurrent use.
type Handles struct{ parts sync.Map }

// Add makes the pointer to a struct that has a Handle known under an ID.
func (hs *Handles) Add(h *Handle, id uint64, part any) {
	h.id = id
	hs.parts.Store(id, part)
}

// Remove undoes Add.
func (hs *Handles) Remove(h *Handle) { hs.parts.Delete(h.id) }

var errNoPart = errors.New("this locale has no part of it: it is closed, or belongs to a team without this locale")

// Find returns what Add was given.
func (hs *Handles) Find(id uint64) (any, error) {
	if hs != nil {
		if part, found := hs.parts.Load(id); found {
			return part, nil
		}
	}
	return nil, errNoPart
}

// handleField returns the index of the Handle in the struct that a type points
// to, or -1.
func handleField(t reflect.Type) int {
	if t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct {
		for i := range t.Elem().NumField() {
			if t.Elem().Field(i).Type == reflect.TypeFor[Handle]() {
				return i
			}
		}
	}
	return -1
}
