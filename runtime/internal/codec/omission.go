package codec

import (
	"fmt"
	"reflect"

	"github.com/golaunch/golaunch/runtime/internal/warn"
)

// isExcused reports whether a program has said that a field stays behind.
func isExcused(field reflect.StructField) bool {
	return field.Tag.Get("golaunch") == "-" || field.Name == "_"
}

// isCarried reports whether a field of a struct with pointers can travel.
func isCarried(field reflect.StructField) bool {
	target := field.Type
	if target.Kind() == reflect.Pointer {
		target = target.Elem()
	}
	return field.IsExported() && target.Kind() != reflect.Chan && target.Kind() != reflect.Func
}

// omittedFields lists the fields that stay behind without an excuse, if a struct
// is walked.
func omittedFields(t reflect.Type) (indexes []int) {
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		if field := t.Field(i); !isCarried(field) && !isExcused(field) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// warnOfOmission names a field of a struct whose value the receiver will not get.
func (t *Type) warnOfOmission(v reflect.Value) {
	for _, i := range t.omitted {
		if !t.hasWarned.Load() && !v.Field(i).IsZero() {
			t.hasWarned.Store(true)
			warn.Once(t.Type, fmt.Sprintf("the field %s of %v is not sent to other locales, where it will be zero; "+
				"only exported fields travel, and no channel or function; if that is intended, tag it `golaunch:\"-\"`", t.Field(i).Name, t))
		}
	}
}

// warnOfGobOmissions does the same within a value that gob has encoded. It leaves
// out the unexported fields even of a struct without pointers.
func warnOfGobOmissions(v reflect.Value) {
	if !v.IsValid() {
		return
	}
	t := of(v.Type())
	switch kind := v.Kind(); {
	case kind == reflect.Interface || kind == reflect.Pointer:
		warnOfGobOmissions(v.Elem())
	case t.byGob: // it encodes itself
	case kind == reflect.Struct:
		t.warnOfOmission(v)
		for i := range v.NumField() {
			if isCarried(t.Field(i)) {
				warnOfGobOmissions(v.Field(i))
			}
		}
	case (kind == reflect.Slice || kind == reflect.Array) && t.Elem().Kind() > reflect.Complex128:
		for i := range v.Len() {
			warnOfGobOmissions(v.Index(i))
		}
	case kind == reflect.Map:
		for key, value := range v.Seq2() {
			warnOfGobOmissions(key)
			warnOfGobOmissions(value)
		}
	}
}
