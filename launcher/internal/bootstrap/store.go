package bootstrap

import "github.com/golaunch/golaunch/launcher/internal/wire"

// StoreLimit bounds the bytes of a job's pairs, and likewise of its cards.
const StoreLimit = 256 << 20

// entryOverhead is what an entry costs beyond its own bytes.
const entryOverhead = 64

// Store is a map that knows its size. The zero value is empty.
type Store struct {
	values map[string]string
	bytes  int
}

// Get returns a key's value.
func (s *Store) Get(key string) (value string, found bool) {
	value, found = s.values[key]
	return value, found
}

// Put sets or replaces a value, unless that would pass StoreLimit.
func (s *Store) Put(key, value string) (stored bool) {
	if growth := s.growth(key, value); growth > 0 && s.bytes+growth > StoreLimit {
		return false
	}
	s.set(key, value)
	return true
}

func (s *Store) set(key, value string) {
	if s.values == nil {
		s.values = map[string]string{}
	}
	s.bytes += s.growth(key, value)
	s.values[key] = value
}

func (s *Store) growth(key, value string) int {
	if old, found := s.values[key]; found {
		return len(value) - len(old)
	}
	return entryOverhead + len(key) + len(value)
}

// drain empties the store into messages.
func (s *Store) drain() []wire.Message {
	pairs := make([]wire.Pair, 0, len(s.values))
	for key, value := range s.values {
		pairs = append(pairs, wire.Pair{Key: key, Value: value})
	}
	*s = Store{}
	return inMessages(pairs,
		func(pair wire.Pair) int { return len(pair.Key) + len(pair.Value) },
		func(some []wire.Pair) wire.Message { return &wire.Pairs{Pairs: some} })
}

// inMessages splits items so that no message nears the limit of a frame.
func inMessages[T any](items []T, size func(T) int, wrap func([]T) wire.Message) (messages []wire.Message) {
	const messageSize = 1 << 20
	for len(items) > 0 {
		count := 0
		for bytes := 0; count < len(items) && bytes < messageSize; count++ {
			bytes += entryOverhead + size(items[count])
		}
		messages, items = append(messages, wrap(items[:count])), items[count:]
	}
	return messages
}
