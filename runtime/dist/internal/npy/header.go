// Package npy reads and writes NumPy's .npy files, one block at a time, so that
// each locale can move its own part.
//
// It writes version 1.0 of the format, or 3.0 where a header needs that. It reads
// versions 1.0 to 3.0, in either byte order and either order of axes.
package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

const (
	magic = "\x93NUMPY"
	// maxHeaderBytes keeps a damaged length from costing time or memory.
	maxHeaderBytes = 1 << 20
	// alignment is where the format wants the data to start.
	alignment = 64
)

// header is what precedes the data of a file.
type header struct {
	dtype     dtype
	shape     []int
	isFortran bool // the first axis is fastest
	dataStart int64
}

// encodeHeader describes an array whose last axis is fastest.
func encodeHeader(d dtype, shape []int) ([]byte, error) {
	text := fmt.Sprintf("{'descr': %v, 'fortran_order': False, 'shape': %s, }", d, FormatShape(shape))
	version, lengthBytes := byte(1), 2
	if utf8.RuneCountInString(text) != len(text) || len(text) > math.MaxUint16-alignment {
		version, lengthBytes = 3, 4
	}
	prefix := len(magic) + 2 + lengthBytes
	text += strings.Repeat(" ", alignment-1-(prefix+len(text))%alignment) + "\n"
	if len(text) > maxHeaderBytes {
		return nil, fmt.Errorf("the type has so many fields that they take %d bytes to describe, and the limit is %d", len(text), maxHeaderBytes)
	}
	encoded := binary.LittleEndian.AppendUint32(append([]byte(magic), version, 0), uint32(len(text)))
	return append(encoded[:prefix], text...), nil
}

// FormatShape writes sizes as NumPy shows them, such as (3, 4) or (5,).
func FormatShape(shape []int) string {
	sizes := make([]string, len(shape))
	for i, size := range shape {
		sizes[i] = strconv.Itoa(size)
	}
	if len(shape) == 1 {
		return "(" + sizes[0] + ",)"
	}
	return "(" + strings.Join(sizes, ", ") + ")"
}

func readHeader(from io.Reader) (h header, err error) {
	text, dataStart, err := readHeaderText(from)
	if err != nil {
		return h, err
	}
	if h, err = parseHeader(text); err != nil {
		return h, fmt.Errorf("its header is damaged: %w", err)
	}
	h.dataStart = dataStart
	return h, nil
}

func readHeaderText(from io.Reader) (text string, dataStart int64, err error) {
	start := make([]byte, len(magic)+2)
	err = readFully(from, start)
	switch {
	case bytes.HasPrefix(start, []byte("PK")):
		return "", 0, errors.New("it is a zip archive, as numpy.savez writes; unzip it to get its .npy files")
	case err != nil:
		return "", 0, err
	case !bytes.HasPrefix(start, []byte(magic)):
		return "", 0, errors.New("it is not a .npy file; write one with Save or numpy.save")
	}
	major, minor := start[len(magic)], start[len(magic)+1]
	if major < 1 || major > 3 || minor != 0 {
		return "", 0, fmt.Errorf("it is damaged, or has version %d.%d of the .npy format; 1.0 to 3.0 can be read", major, minor)
	}
	var length [4]byte
	lengthBytes := 4
	if major == 1 {
		lengthBytes = 2
	}
	if err := readFully(from, length[:lengthBytes]); err != nil {
		return "", 0, err
	}
	size := binary.LittleEndian.Uint32(length[:])
	if size > maxHeaderBytes {
		return "", 0, fmt.Errorf("its header is damaged: it claims %d bytes, and the limit is %d", size, maxHeaderBytes)
	}
	encoded := make([]byte, size)
	if err = readFully(from, encoded); err == nil && major < 3 {
		encoded, err = charmap.ISO8859_1.NewDecoder().Bytes(encoded)
	}
	return string(encoded), int64(len(start)+lengthBytes) + int64(size), err
}

func readFully(from io.Reader, into []byte) error {
	_, err := io.ReadFull(from, into)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it ends too soon, so it was cut short or is not a .npy file")
	}
	return err
}

func parseHeader(text string) (h header, err error) {
	entries, err := parseDictionary(text)
	if err != nil {
		return h, err
	}
	order := entries["fortran_order"]
	if len(entries) != 3 || order.kind != truth || entries["descr"].kind == missing {
		return h, errors.New("it must have descr, fortran_order and shape, and nothing else")
	}
	h.isFortran = order.number != 0
	if h.shape, err = shapeOf(entries["shape"]); err != nil {
		return h, err
	}
	h.dtype, err = parseDtype(entries["descr"])
	return h, err
}

// maxAxes is NumPy's own limit.
const maxAxes = 64

func shapeOf(tuple literal) (shape []int, err error) {
	if tuple.kind != sequence || len(tuple.items) > maxAxes {
		return nil, fmt.Errorf("a shape must be a tuple of at most %d sizes", maxAxes)
	}
	for _, size := range tuple.items {
		if size.kind != integer {
			return nil, errors.New("a shape must hold whole numbers")
		}
		shape = append(shape, size.number)
	}
	return shape, nil
}

// bytesOf returns the size of an array, or false if no file could hold it.
func bytesOf(shape []int, itemBytes int) (total int, possible bool) {
	const most = math.MaxInt / 4 // so that a few such sizes can be added
	total = itemBytes
	for _, size := range shape {
		if total > most/max(size, 1) {
			return 0, false
		}
		total *= max(size, 1)
	}
	if slices.Contains(shape, 0) {
		return 0, true
	}
	return total, total <= most
}
