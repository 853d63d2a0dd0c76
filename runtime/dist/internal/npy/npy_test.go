package npy

import (
	"bytes"
	"context"
	"encoding/binary"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/golaunch/golaunch/runtime/internal/codec"
)

func fileWith(text string, data ...byte) []byte {
	return slices.Concat(binary.LittleEndian.AppendUint32([]byte(magic+"\x02\x00"), uint32(len(text))), []byte(text), data)
}

func described(descr, shape string, data ...byte) []byte {
	return fileWith("{'descr': "+descr+", 'fortran_order': False, 'shape': "+shape+"}", data...)
}

func whole[T any](size []int, elements []T) Block {
	strides := make([]int, len(size))
	for i, stride := len(size)-1, 1; i >= 0; i, stride = i-1, stride*size[i] {
		strides[i] = stride
	}
	return Block{Lo: make([]int, len(size)), Hi: size, Memory: codec.Bytes(elements), Strides: strides}
}

func readAll[T any](file []byte) (elements []T, size []int, err error) {
	r, err := NewReader(bytes.NewReader(file), int64(len(file)), reflect.TypeFor[T]())
	if err != nil || len(r.Size) == 0 {
		return nil, nil, err
	}
	count, _ := bytesOf(r.Size, 1)
	elements = make([]T, count)
	return elements, r.Size, r.Read(context.Background(), whole(r.Size, elements))
}

// Saved arrays must open in every later release, so their bytes are fixed here.
func TestTheSavedFormat(t *testing.T) {
	type particle struct {
		Alive bool
		_     int8
		At    [2]float32
		kind  uint16
	}
	want := magic + "\x01\x00\xb6\x00" +
		"{'descr': [('Alive', '|b1'), ('', '|V3'), ('At', '<f4', (2,)), ('kind', '<u2'), ('', '|V2')], 'fortran_order': False, 'shape': (1,), }"
	want += strings.Repeat(" ", 191-len(want)) + "\n"
	l, err := NewLayout(reflect.TypeFor[particle](), []int{1})
	if err != nil || string(l.Header) != want {
		t.Fatalf("the header is %q, %v", l.Header, err)
	}
	got, _, err := readAll[particle]([]byte(want + "\x01...\x00\x00\x80\x3f\x00\x00\x00\x40\x07\x00.."))
	if err != nil || !slices.Equal(got, []particle{{Alive: true, At: [2]float32{1, 2}, kind: 7}}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestHeadersAsOtherWritersSpellThem(t *testing.T) {
	for _, text := range []string{
		`{"shape":(2,),"fortran_order":False,"descr":"<i2"}`,
		"{'descr': '=i2', 'fortran_order': True, 'shape': (2L,), }   \r\n",
	} {
		if got, _, err := readAll[int16](fileWith(text, 1, 0, 2, 0)); err != nil || !slices.Equal(got, []int16{1, 2}) {
			t.Errorf("%s gives %v, %v", text, got, err)
		}
	}
	if got, _, err := readAll[bool](described("'|b1'", "(2,)", 0, 255)); err != nil || !bytes.Equal(codec.Bytes(got), []byte{0, 1}) {
		t.Errorf("bools are %v, %v", codec.Bytes(got), err)
	}
}

var damaged = []struct {
	file []byte
	want string
}{
	{nil, "ends too soon"},
	{[]byte("1,2,3\n4,5,6\n"), "not a .npy file"},
	{[]byte("PK\x03\x04...."), "unzip"},
	{[]byte(magic + "\x09\x00\x00\x00"), "version 9.0"},
	{[]byte(magic + "\x02\x00\xff\xff\xff\xff"), "claims 4294967295 bytes"},
	{described("'<i2'", "(1,)")[:30], "ends too soon"},
	{described("'<i2'", "(2,)", 1, 0, 2), "takes 4 bytes of data, and it has 3"},
	{described("'<i2'", "(1,)", 1, 0, 2), "takes 2 bytes of data, and it has 3"},
	{described("'<i2'", "(1000000000000,)"), "and it has 0"},
	{described("'<i2'", "(4294967296, 4294967296)"), "larger than any file"},
	{described("'<i2'", "(99999999999999999999,)"), "possible size"},
	{described("'<i2'", "(-1,)"), "possible size"},
	{described("'<i2'", "('1',)"), "whole numbers"},
	{described("'<i2'", "1"), "tuple"},
	{described("'<i2", "(1,)"), "damaged"},
	{described("'<u2'", "(0,)"), "it holds '<u2', but int16 is '<i2'"},
	{described("'|O'", "(0,)"), "it holds '|O'"},
	{described("[('a',)]", "(0,)"), "a field must have"},
	{described("[('a', '<f8', (4294967296, 4294967296))]", "(0,)"), "larger than any file"},
	{described(strings.Repeat("[", 500_000), "(0,)"), "less nesting"},
	{fileWith("{'descr': '<i2', 'shape': (0,)}"), "must have descr, fortran_order and shape"},
	{fileWith("{'descr': '<i2', 'fortran_order': False, 'shape': (0,)} x"), "expected its end"},
}

func TestDamagedFilesAreRefused(t *testing.T) {
	for _, c := range damaged {
		if _, _, err := readAll[int16](c.file); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.80q gives %v, want %q", c.file, err, c.want)
		}
	}
}

func FuzzReader(f *testing.F) {
	type record struct {
		A int16
		B [2]struct{ C bool }
	}
	for _, c := range damaged {
		f.Add(c.file[:min(len(c.file), 300)])
	}
	f.Add(described("'>i2'", "(1, 2)", 0, 1, 0, 2))
	f.Add(fileWith("{'descr': '<i2', 'fortran_order': True, 'shape': (1, 2)}", 0, 1, 0, 2))
	f.Add(described("[('a', '>i2'), ('', '|V1'), ('b', [('c', '|b1')], (2,))]", "(1,)", 0, 1, 0, 1, 0))
	f.Fuzz(func(t *testing.T, file []byte) {
		numbers, _, _ := readAll[int16](file)
		pairs, _, _ := readAll[[2]int16](file)
		records, _, _ := readAll[record](file)
		if count := max(len(numbers), len(pairs), len(records)); count > len(file) {
			t.Errorf("%d bytes gave %d elements", len(file), count)
		}
	})
}

// A file is written in two blocks, and any third block of it is read.
func TestBlocksLandInTheirPlace(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.npy")
	rapid.Check(t, func(t *rapid.T) {
		must := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		size := rapid.SliceOfN(rapid.IntRange(1, 4), 1, 4).Draw(t, "size")
		count, _ := bytesOf(size, 1)
		elements := make([][2]int32, count)
		for i := range elements {
			elements[i] = [2]int32{int32(i + 1), int32(-i)}
		}
		part := func(of [][2]int32, lo, hi []int) Block {
			b := whole(size, of)
			for i := range lo {
				b.Memory = b.Memory[min(8*lo[i]*b.Strides[i], len(b.Memory)):]
			}
			b.Lo, b.Hi = lo, hi
			return b
		}

		l, err := NewLayout(reflect.TypeFor[[2]int32](), size)
		must(err)
		file, err := os.Create(path)
		must(err)
		defer file.Close()
		_, err = file.Write(l.Header)
		must(err)
		cut := rapid.IntRange(0, len(size)-1).Draw(t, "axis")
		lo, hi := make([]int, len(size)), slices.Clone(size)
		lo[cut] = rapid.IntRange(0, size[cut]).Draw(t, "cut")
		hi[cut] = lo[cut]
		must(l.Write(context.Background(), file, part(elements, lo, size)))
		must(l.Write(context.Background(), file, part(elements, make([]int, len(size)), hi)))
		saved, err := os.ReadFile(path)
		must(err)
		if !bytes.Equal(saved[len(l.Header):], codec.Bytes(elements)) {
			t.Fatalf("the file holds %v", saved[len(l.Header):])
		}

		for i := range size {
			lo[i] = rapid.IntRange(0, size[i]).Draw(t, "lo")
			hi[i] = rapid.IntRange(lo[i], size[i]).Draw(t, "hi")
		}
		r, err := NewReader(file, int64(len(saved)), reflect.TypeFor[[2]int32]())
		must(err)
		got := make([][2]int32, count)
		must(r.Read(context.Background(), part(got, lo, hi)))
		for at, want := range elements {
			for i, stride := range whole(size, got).Strides {
				if index := at / stride % size[i]; index < lo[i] || index >= hi[i] {
					want = [2]int32{}
				}
			}
			if got[at] != want {
				t.Fatalf("element %d is %v, want %v", at, got[at], want)
			}
		}
	})
}
