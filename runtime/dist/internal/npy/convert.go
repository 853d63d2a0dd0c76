package npy

import "slices"

// items is memory that holds items of one dtype at even distances.
type items struct {
	dtype  dtype
	memory []byte
	stride int
}

// isReadyAs reports whether a file's items can be used as they are, for Go's of
// a dtype that holds the same. A bool cannot, since NumPy lets it be any byte.
func (d dtype) isReadyAs(own dtype) bool {
	return d.size == own.size && !d.isSwapped && d.kind != kindBool &&
		slices.EqualFunc(d.fields, own.fields, func(a, b field) bool { return a.offset == b.offset && a.dtype.isReadyAs(b.dtype) })
}

// convert copies items from a file's layout into Go's.
func convert(to, from items, count int) {
	if from.dtype.fields != nil {
		convertFields(to, from, count)
		return
	}
	size := from.dtype.size
	for i := range count {
		item := to.memory[i*to.stride:][:size]
		copy(item, from.memory[i*from.stride:])
		switch {
		case from.dtype.kind == kindBool:
			item[0] = min(item[0], 1)
		case !from.dtype.isSwapped:
		case from.dtype.kind == kindComplex:
			slices.Reverse(item[:size/2])
			slices.Reverse(item[size/2:])
		default:
			slices.Reverse(item)
		}
	}
}

func convertFields(to, from items, count int) {
	part := func(of items, f field, index int) items {
		return items{f.dtype, of.memory[f.offset+index*f.dtype.size:], of.stride}
	}
	for i, source := range from.dtype.fields {
		for index := range source.count() {
			convert(part(to, to.dtype.fields[i], index), part(from, source, index), count)
		}
	}
}
