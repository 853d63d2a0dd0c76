package wire

import (
	"encoding/binary"
	"slices"
)

// codec appends fields to data or, when reading, takes them from it. One list
// of fields serves both directions, so the two cannot drift apart.
type codec struct {
	data    []byte
	reading bool
	bad     bool
	whole   string // if set, a copy of data's end, of which the texts are parts
}

// shareTexts has a message's many texts read into one allocation. It suits those
// that are dropped together.
func (c *codec) shareTexts() {
	if c.reading {
		c.whole = string(c.data)
	}
}

func number[N ~int | ~int64 | ~uint32](c *codec, n *N) {
	if !c.reading {
		c.data = binary.AppendVarint(c.data, int64(*n))
		return
	}
	value, size := binary.Varint(c.data)
	if size <= 0 {
		c.bad = true
		return
	}
	*n, c.data = N(value), c.data[size:]
}

// length passes a count of things that each take at least one byte.
func length(c *codec, n int) int {
	number(c, &n)
	if c.reading && (c.bad || n < 0 || n > len(c.data)) {
		c.bad = true
		return 0
	}
	return n
}

func flag(c *codec, b *bool) {
	n := 0
	if *b {
		n = 1
	}
	number(c, &n)
	if c.reading {
		*b = n != 0
	}
}

func stream(c *codec, s *Stream) {
	number(c, s)
	c.bad = c.bad || *s < 0 || *s >= NumStreams
}

func text(c *codec, s *string) {
	n := length(c, len(*s))
	switch {
	case !c.reading:
		c.data = append(c.data, *s...)
	case c.whole != "":
		*s, c.data = c.whole[len(c.whole)-len(c.data):][:n], c.data[n:]
	default:
		*s, c.data = string(c.data[:n]), c.data[n:]
	}
}

// maxItems keeps a frame of empty items from decoding to far more than its size.
const maxItems = 1 << 20

func list[T any](c *codec, items *[]T, item func(*codec, *T)) {
	n := length(c, len(*items))
	if c.reading {
		if n > maxItems {
			c.bad = true
			return
		}
		*items = slices.Grow(*items, n)[:n]
	}
	for i := 0; i < n && !c.bad; i++ {
		item(c, &(*items)[i])
	}
}

// textsLike passes a list of texts, but not those that an earlier list has in the
// same place. Most of a locale's variables are those of the one before.
func textsLike(c *codec, texts *[]string, earlier []string) {
	index := 0
	list(c, texts, func(c *codec, s *string) {
		hasEarlier := index < len(earlier)
		repeats := hasEarlier && *s == earlier[index]
		switch flag(c, &repeats); {
		case !repeats:
			text(c, s)
		case !hasEarlier:
			c.bad = true
		case c.reading:
			*s = earlier[index]
		}
		index++
	})
}
