package match

// An operation is on two chains: of its whole list, and of its key.
const (
	inOrder = iota
	ofKey
)

type link struct{ previous, next *operation }

// chain is a linked list that allocates nothing.
type chain struct{ first, last *operation }

// insertAfter puts op first if previous is nil.
func (c *chain) insertAfter(which int, previous, op *operation) {
	l := &op.links[which]
	if l.previous = previous; previous == nil {
		l.next, c.first = c.first, op
	} else {
		l.next, previous.links[which].next = previous.links[which].next, op
	}
	if l.next == nil {
		c.last = op
	} else {
		l.next.links[which].previous = op
	}
}

func (c *chain) remove(which int, op *operation) {
	l := op.links[which]
	if l.previous == nil {
		c.first = l.next
	} else {
		l.previous.links[which].next = l.next
	}
	if l.next == nil {
		c.last = l.previous
	} else {
		l.next.links[which].previous = l.previous
	}
	op.links[which] = link{}
}

// longestSearch is how far find walks a list before it builds an index.
const longestSearch = 16

// operations is a list in order of arrival.
type operations struct {
	chain
	index map[key]chain // nil until a search was long, and again once the list is empty
}

func (l *operations) push(op *operation) {
	if l.last != nil {
		l.insertAfter(l.last, op)
		return
	}
	op.list, l.first, l.last = l, op, op
}

// insertAfter keeps the order within a key only at the end of the list, so the
// middle is for lists that are not searched.
func (l *operations) insertAfter(previous, op *operation) {
	op.list = l
	if l.chain.insertAfter(inOrder, previous, op); l.index != nil {
		l.addToIndex(op)
	}
}

func (l *operations) addToIndex(op *operation) {
	alike := l.index[keyOf(op.header)]
	alike.insertAfter(ofKey, alike.last, op)
	l.index[keyOf(op.header)] = alike
}

// find returns the oldest operation of a key, or nil.
func (l *operations) find(k key) *operation {
	if l.index == nil {
		op := l.first
		for range longestSearch {
			if op == nil || keyOf(op.header) == k {
				return op
			}
			op = op.links[inOrder].next
		}
		l.index = map[key]chain{}
		l.each(l.addToIndex)
	}
	return l.index[k].first
}

// each lets visit take its operation off the list.
func (l *operations) each(visit func(*operation)) {
	for op := l.first; op != nil; {
		next := op.links[inOrder].next
		visit(op)
		op = next
	}
}

// unlist takes op off its list, if it is on one.
func (op *operation) unlist() {
	l := op.list
	if l == nil {
		return
	}
	op.list = nil
	if l.first == op && l.last == op { // as is usual
		*l = operations{}
		return
	}
	if l.remove(inOrder, op); l.index == nil {
		return
	}
	k := keyOf(op.header)
	alike := l.index[k]
	if alike.remove(ofKey, op); alike.first == nil {
		delete(l.index, k)
	} else {
		l.index[k] = alike
	}
}
