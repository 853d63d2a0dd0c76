package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// dtype is NumPy's description of one item of an array.
type dtype struct {
	kind      byte // NumPy's letter for it
	size      int
	isSwapped bool    // its byte order is not this processor's
	fields    []field // of a record
	text      string  // of a foreign type
}

const (
	kindBool    = 'b'
	kindInt     = 'i'
	kindUint    = 'u'
	kindFloat   = 'f'
	kindComplex = 'c'
	kindRecord  = 'V' // without fields, it is padding
	kindForeign = '?' // such as a string, a date or an object, which Go has no match for
)

type field struct {
	name   string
	offset int
	dtype  dtype
	shape  []int // nil unless the field is an array
}

func (f field) count() int {
	count, _ := bytesOf(f.shape, 1)
	return count
}

var isBigEndian = binary.NativeEndian.Uint16([]byte{0, 1}) == 1

// dtypeOf describes a type without pointers. Go's arrays become further axes.
func dtypeOf(t reflect.Type) (d dtype, shape []int) {
	for ; t.Kind() == reflect.Array; t = t.Elem() {
		shape = append(shape, t.Len())
	}
	d.size = int(t.Size())
	switch zero := reflect.Zero(t); {
	case zero.CanInt():
		d.kind = kindInt
	case zero.CanUint():
		d.kind = kindUint
	case zero.CanFloat():
		d.kind = kindFloat
	case zero.CanComplex():
		d.kind = kindComplex
	case t.Kind() == reflect.Bool:
		d.kind = kindBool
	default:
		d.kind = kindRecord
		for member := range t.Fields() {
			if member.Name != "_" && member.Type.Size() > 0 {
				f := field{name: member.Name, offset: int(member.Offset)}
				f.dtype, f.shape = dtypeOf(member.Type)
				d.fields = append(d.fields, f)
			}
		}
	}
	return d, shape
}

// String gives the dtype as a header has it.
func (d dtype) String() string {
	switch {
	case d.kind == kindForeign:
		return "'" + d.text + "'"
	case d.fields != nil:
		return d.listFields()
	}
	order := '<'
	if d.size == 1 || d.kind == kindRecord {
		order = '|'
	} else if isBigEndian != d.isSwapped {
		order = '>'
	}
	return fmt.Sprintf("'%c%c%d'", order, d.kind, d.size)
}

func (d dtype) listFields() string {
	var entries []string
	end := 0
	padTo := func(offset int) {
		if offset > end {
			entries = append(entries, fmt.Sprintf("('', '|V%d')", offset-end))
		}
	}
	for _, f := range d.fields {
		padTo(f.offset)
		entry := fmt.Sprintf("('%s', %v", f.name, f.dtype)
		if f.shape != nil {
			entry += ", " + FormatShape(f.shape)
		}
		entries = append(entries, entry+")")
		end = f.offset + f.count()*f.dtype.size
	}
	padTo(d.size)
	return "[" + strings.Join(entries, ", ") + "]"
}

func parseDtype(descr literal) (d dtype, err error) {
	switch descr.kind {
	case quoted:
		return parseScalar(descr.text), nil
	case sequence:
		return parseRecord(descr.items)
	}
	return d, errors.New("a type must be a string or a list of fields")
}

func parseScalar(text string) dtype {
	foreign := dtype{kind: kindForeign, text: text}
	if len(text) < 3 || !strings.ContainsAny(text[:1], "<>|=") || !strings.ContainsAny(text[1:2], "biufcV") {
		return foreign
	}
	size, err := strconv.ParseUint(text[2:], 10, 31)
	if err != nil {
		return foreign
	}
	isSwapped := size > 1 && (text[0] == '<' && isBigEndian || text[0] == '>' && !isBigEndian)
	return dtype{kind: text[1], size: int(size), isSwapped: isSwapped}
}

func parseRecord(entries []literal) (dtype, error) {
	d := dtype{kind: kindRecord}
	for _, entry := range entries {
		f, err := parseField(entry.items)
		if err != nil {
			return d, err
		}
		f.offset = d.size
		bytes, possible := bytesOf(f.shape, max(f.dtype.size, 1))
		if d.size, _ = bytesOf(nil, d.size+bytes); !possible || d.size < f.offset {
			return d, fmt.Errorf("its field %.40q is larger than any file", f.name)
		}
		if isPadding := f.name == "" && f.dtype.kind == kindRecord; !isPadding {
			d.fields = append(d.fields, f)
		}
	}
	return d, nil
}

func parseField(parts []literal) (f field, err error) {
	if len(parts) != 2 && len(parts) != 3 {
		return f, errors.New("a field must have a name, a type and perhaps a shape")
	}
	name := parts[0]
	if len(name.items) == 2 { // a title, and the name
		name = name.items[1]
	}
	f.name = name.text
	if f.dtype, err = parseDtype(parts[1]); err == nil && len(parts) == 3 {
		f.shape, err = shapeOf(parts[2])
	}
	return f, err
}

// holdsSame reports whether two dtypes have the same values, however they are
// laid out. Names of fields may differ in case, which Go gives a meaning to.
func (d dtype) holdsSame(other dtype) bool {
	if d.kind != other.kind || d.fields == nil && d.size != other.size {
		return false
	}
	return slices.EqualFunc(d.fields, other.fields, func(a, b field) bool {
		return strings.EqualFold(a.name, b.name) && slices.Equal(a.shape, b.shape) && a.dtype.holdsSame(b.dtype)
	})
}
