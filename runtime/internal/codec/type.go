// Package codec turns values into bytes for another locale, which has the same
// types on the same kind of processor.
//
// A value without pointers is its own memory. Others are walked, and carry what
// encoding/gob would: exported fields, but no channel or function. Unlike gob,
// the walk keeps a pointer to a zero value apart from nil. Only interfaces, and
// types that encode themselves, are left to gob. A distributed object travels as
// its [Handle].
package codec

import (
	"encoding"
	"encoding/gob"
	"fmt"
	"hash/fnv"
	"io"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"
)

// Type is what is worked out once for a Go type.
type Type struct {
	reflect.Type
	// Hash stands for the type's structure, whatever its name.
	Hash uint32
	// IsPlain is set for a type without pointers.
	IsPlain bool

	byGob     bool
	handle    int   // the field of the Handle in the struct that it points to, or -1
	fields    []int // of a struct: those that are sent
	omitted   []int // those that are not, unless the struct is sent as its memory
	hasWarned atomic.Bool
}

var (
	types  sync.Map                 // from reflect.Type to *Type
	recent [64]atomic.Pointer[Type] // by the type's address, which is quicker
)

// For describes T.
func For[T any]() *Type { return of(reflect.TypeFor[T]()) }

func of(t reflect.Type) *Type {
	slot := &recent[reflect.ValueOf(t).Pointer()/32%uintptr(len(recent))]
	if last := slot.Load(); last != nil && last.Type == t {
		return last
	}
	if known, ok := types.Load(t); ok {
		slot.Store(known.(*Type))
		return known.(*Type)
	}
	hash := fnv.New32a()
	describe(hash, t, nil)
	described := &Type{
		Type: t, Hash: hash.Sum32(), IsPlain: isPlain(t), byGob: isForGob(t), handle: handleField(t),
		fields: sentFields(t), omitted: omittedFields(t),
	}
	types.Store(t, described)
	return described
}

func isPlain(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return t.Len() == 0 || isPlain(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if !isPlain(field.Type) {
				return false
			}
		}
		return true
	}
	return reflect.Bool <= t.Kind() && t.Kind() <= reflect.Complex128
}

func isForGob(t reflect.Type) bool {
	methods := reflect.PointerTo(t)
	return t.Kind() == reflect.Interface ||
		methods.Implements(reflect.TypeFor[gob.GobEncoder]()) || methods.Implements(reflect.TypeFor[encoding.BinaryMarshaler]())
}

func sentFields(t reflect.Type) (indexes []int) {
	if t.Kind() != reflect.Struct {
		return nil
	}
	all := isPlain(t)
	for i := range t.NumField() {
		if field := t.Field(i); all || isCarried(field) && !isExcused(field) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// describe writes a type's structure. Those in within are being written already.
func describe(to io.Writer, t reflect.Type, within []reflect.Type) {
	if depth := slices.Index(within, t); depth >= 0 {
		fmt.Fprint(to, "^", depth)
		return
	}
	within = append(within, t)
	fmt.Fprint(to, t.Kind(), "(")
	switch kind := t.Kind(); {
	case handleField(t) >= 0:
		anyTypeHasHandle.Store(true)
		fmt.Fprint(to, t.Elem().Name())
	case isForGob(t) && !isPlain(t):
		fmt.Fprint(to, t.Name())
	case kind == reflect.Struct:
		for _, i := range sentFields(t) {
			fmt.Fprint(to, t.Field(i).Name, " ")
			describe(to, t.Field(i).Type, within)
		}
	case kind == reflect.Map:
		describe(to, t.Key(), within)
		describe(to, t.Elem(), within)
	case kind == reflect.Array:
		fmt.Fprint(to, t.Len())
		describe(to, t.Elem(), within)
	case kind == reflect.Slice || kind == reflect.Pointer:
		describe(to, t.Elem(), within)
	}
	fmt.Fprint(to, ")")
}

// CheckPlain returns an error unless the type can be an element of a message.
func (t *Type) CheckPlain() error {
	if !t.IsPlain {
		return fmt.Errorf("%v holds pointers, as strings, slices and maps do; use elements made only of numbers and booleans", t)
	}
	return nil
}

// Width is the bytes that Bytes gives for each element.
func (t *Type) Width() int { return max(int(t.Size()), 1) }

// Bytes returns the memory of elements without pointers. Those of size 0 get a
// byte each, so that their number is not lost.
func Bytes[T any](elements []T) []byte {
	size := int(unsafe.Sizeof(elements[0]))
	if size == 0 {
		return make([]byte, len(elements))
	}
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(elements))), len(elements)*size)
}

// Elements is the reverse of Bytes, for memory that is aligned for T.
func Elements[T any](memory []byte) []T {
	var element T
	size := int(unsafe.Sizeof(element))
	if size == 0 || len(memory) == 0 {
		return make([]T, len(memory))
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&memory[0])), len(memory)/size)
}
