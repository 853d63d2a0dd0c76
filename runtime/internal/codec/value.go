package codec

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"reflect"
	"unsafe"
)

const wordBytes = 8

// Append encodes a value, whose Type t is.
func Append[T any](to []byte, t *Type, value T) ([]byte, error) {
	if t.IsPlain && unsafe.Sizeof(value) == wordBytes { // one number, which needs no call to copy
		return binary.NativeEndian.AppendUint64(to, binary.NativeEndian.Uint64((*[wordBytes]byte)(unsafe.Pointer(&value))[:])), nil
	}
	if t.IsPlain {
		return append(to, unsafe.Slice((*byte)(unsafe.Pointer(&value)), unsafe.Sizeof(value))...), nil
	}
	boxed := new(T) // so that only this case pays for the heap
	*boxed = value
	e := encoder{bytes: to}
	if err := e.encode(reflect.ValueOf(boxed).Elem(), t); err != nil {
		return to, fmt.Errorf("cannot send its %v: %w", t, err)
	}
	return e.bytes, nil
}

// Decode returns the value that Append encoded. It shares nothing with from.
// Its distributed objects are looked up in handles.
func Decode[T any](from []byte, t *Type, handles *Handles) (value T, err error) {
	if t.IsPlain && unsafe.Sizeof(value) == wordBytes && len(from) == wordBytes {
		*(*[wordBytes]byte)(unsafe.Pointer(&value)) = [wordBytes]byte(from)
		return value, nil
	}
	if t.IsPlain {
		copy(unsafe.Slice((*byte)(unsafe.Pointer(&value)), unsafe.Sizeof(value)), from)
		return value, nil
	}
	boxed := new(T)
	d := decoder{bytes: from, handles: handles}
	if err := d.decode(reflect.ValueOf(boxed).Elem(), t); err != nil {
		return value, fmt.Errorf("cannot read the %v that was sent: %w", t, err)
	}
	return *boxed, nil
}

// memory returns the bytes of an addressable value.
func memory(v reflect.Value) []byte {
	return unsafe.Slice((*byte)(v.Addr().UnsafePointer()), v.Type().Size())
}

func sliceMemory(v reflect.Value) []byte {
	return unsafe.Slice((*byte)(v.UnsafePointer()), v.Len()*int(v.Type().Elem().Size()))
}

// boxForGob returns a pointer to a struct with one field of a type. Gob takes a
// nil interface only as a field.
func boxForGob(t reflect.Type) reflect.Value {
	return reflect.New(reflect.StructOf([]reflect.StructField{{Name: "Value", Type: t}}))
}

// maxDepth stops a cycle before it overflows the stack.
const maxDepth = 100_000

var errTooDeep = fmt.Errorf("it points to itself, or nests more than %d deep", maxDepth)

type encoder struct {
	bytes []byte
	depth int
}

// count writes 0 for nil, and otherwise one more than the length.
func (e *encoder) count(n int) { e.bytes = binary.AppendUvarint(e.bytes, uint64(n+1)) }

func (e *encoder) encode(v reflect.Value, t *Type) (err error) {
	if e.depth++; e.depth > maxDepth {
		return errTooDeep
	}
	switch kind := v.Kind(); {
	case t.IsPlain:
		e.bytes = append(e.bytes, memory(v)...)
	case t.byGob:
		err = e.encodeByGob(v)
	case kind == reflect.String:
		e.count(v.Len())
		e.bytes = append(e.bytes, v.String()...)
	case kind == reflect.Struct:
		err = e.encodeFields(v, t)
	case kind == reflect.Array:
		err = e.encodeElements(v)
	case kind != reflect.Pointer && kind != reflect.Slice && kind != reflect.Map:
		err = fmt.Errorf("a %v means nothing in another process", t)
	case v.IsNil():
		e.count(-1)
	case t.handle >= 0:
		e.count(1)
		e.bytes = binary.LittleEndian.AppendUint64(e.bytes, v.Elem().Field(t.handle).Field(0).Uint())
	case kind == reflect.Pointer:
		e.count(1)
		err = e.encode(v.Elem(), of(t.Elem()))
	case kind == reflect.Slice:
		e.count(v.Len())
		err = e.encodeElements(v)
	default:
		e.count(v.Len())
		err = e.encodeEntries(v)
	}
	e.depth--
	return err
}

func (e *encoder) encodeByGob(v reflect.Value) error {
	var encoded bytes.Buffer
	box := boxForGob(v.Type())
	box.Elem().Field(0).Set(v)
	err := gob.NewEncoder(&encoded).EncodeValue(box)
	if err == nil {
		warnOfGobOmissions(v)
	}
	e.count(encoded.Len())
	e.bytes = append(e.bytes, encoded.Bytes()...)
	return err
}

func (e *encoder) encodeFields(v reflect.Value, t *Type) error {
	if len(t.fields) == 0 {
		return errors.New(t.String() + " has no exported fields")
	}
	t.warnOfOmission(v)
	for _, i := range t.fields {
		if err := e.encode(v.Field(i), of(v.Field(i).Type())); err != nil {
			return err
		}
	}
	return nil
}

func (e *encoder) encodeElements(v reflect.Value) (err error) {
	element := of(v.Type().Elem())
	if element.IsPlain { // so this is a slice
		e.bytes = append(e.bytes, sliceMemory(v)...)
		return nil
	}
	for i := 0; i < v.Len() && err == nil; i++ {
		err = e.encode(v.Index(i), element)
	}
	return err
}

func (e *encoder) encodeEntries(v reflect.Value) (err error) {
	keyType, valueType := of(v.Type().Key()), of(v.Type().Elem())
	key, value := reflect.New(keyType.Type).Elem(), reflect.New(valueType.Type).Elem()
	for entries := v.MapRange(); err == nil && entries.Next(); {
		key.SetIterKey(entries)
		value.SetIterValue(entries)
		if err = e.encode(key, keyType); err == nil {
			err = e.encode(value, valueType)
		}
	}
	return err
}

type decoder struct {
	bytes   []byte
	handles *Handles
}

func (d *decoder) take(n int) (taken []byte) {
	taken, d.bytes = d.bytes[:n], d.bytes[n:]
	return taken
}

// count returns -1 for nil.
func (d *decoder) count() int {
	n, size := binary.Uvarint(d.bytes)
	d.take(size)
	return int(n) - 1
}

// decode fills in a zero value.
func (d *decoder) decode(v reflect.Value, t *Type) (err error) {
	switch kind := v.Kind(); {
	case t.IsPlain:
		copy(memory(v), d.take(int(t.Size())))
	case t.byGob:
		box := boxForGob(t.Type)
		err = gob.NewDecoder(bytes.NewReader(d.take(d.count()))).DecodeValue(box)
		v.Set(box.Elem().Field(0))
	case kind == reflect.String:
		v.SetString(string(d.take(d.count())))
	case kind == reflect.Struct:
		for i := 0; i < len(t.fields) && err == nil; i++ {
			field := v.Field(t.fields[i])
			err = d.decode(field, of(field.Type()))
		}
	case kind == reflect.Array:
		err = d.decodeElements(v)
	default:
		if n := d.count(); n >= 0 && t.handle >= 0 {
			err = d.decodeHandle(v)
		} else if n >= 0 {
			err = d.decodeReferent(v, n)
		}
	}
	return err
}

func (d *decoder) decodeHandle(v reflect.Value) error {
	part, err := d.handles.Find(binary.LittleEndian.Uint64(d.take(8)))
	if err != nil {
		return fmt.Errorf("its %v: %w", v.Type(), err)
	}
	v.Set(reflect.ValueOf(part).Convert(v.Type()))
	return nil
}

// decodeReferent fills in a pointer, slice or map that is not nil.
func (d *decoder) decodeReferent(v reflect.Value, n int) (err error) {
	t := v.Type()
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(t.Elem()).Convert(t))
		return d.decode(v.Elem(), of(t.Elem()))
	case reflect.Slice:
		v.Set(reflect.MakeSlice(t, n, n))
		return d.decodeElements(v)
	}
	v.Set(reflect.MakeMapWithSize(t, n))
	for ; n > 0 && err == nil; n-- {
		key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		if err = d.decode(key, of(t.Key())); err == nil {
			err = d.decode(value, of(t.Elem()))
		}
		v.SetMapIndex(key, value)
	}
	return err
}

func (d *decoder) decodeElements(v reflect.Value) (err error) {
	element := of(v.Type().Elem())
	if element.IsPlain { // so this is a slice
		copy(sliceMemory(v), d.take(v.Len()*int(element.Size())))
		return nil
	}
	for i := 0; i < v.Len() && err == nil; i++ {
		err = d.decode(v.Index(i), element)
	}
	return err
}
