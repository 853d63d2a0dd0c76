package codec

import (
	"errors"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"weak"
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

// anyTypeHasHandle is set once the program has shown that it may send a Handle.
var anyTypeHasHandle atomic.Bool

// weakPart returns a part, or nil if that was collected.
type weakPart func() any

// AddCollectable is Add for an object that a program need not close. Only a
// program that may send handles, and so come back to the object, keeps it alive.
func AddCollectable[T any](hs *Handles, h *Handle, id uint64, part *T) {
	if anyTypeHasHandle.Load() {
		hs.Add(h, id, part)
		return
	}
	pointer := weak.Make(part)
	hs.Add(h, id, weakPart(func() any {
		if part := pointer.Value(); part != nil {
			return part
		}
		return nil
	}))
	runtime.AddCleanup(part, func(id uint64) { hs.parts.Delete(id) }, id)
}

// Remove undoes Add.
func (hs *Handles) Remove(h *Handle) { hs.parts.Delete(h.id) }

var errNoPart = errors.New("this locale has no part of it: it is closed, or belongs to a team without this locale")

// Find returns what Add was given.
func (hs *Handles) Find(id uint64) (any, error) {
	if hs != nil {
		part, _ := hs.parts.Load(id)
		if value, isWeak := part.(weakPart); isWeak {
			part = value()
		}
		if part != nil {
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
