package collective

import (
	"fmt"
	"strings"

	"github.com/golaunch/golaunch/runtime/internal/codec"
)

// Signature is all that locales must agree on to be in the same collective.
type Signature struct {
	Name string
	// Type is that of the values, if there are any.
	Type *codec.Type
	// Terms names the Numbers that are used, as in "rows columns".
	Terms   string
	Numbers [3]int
}

func (s *Signature) hash() uint32 {
	const multiplier = 0x9e3779b97f4a7c15
	var hash uint64
	for i := range len(s.Name) {
		hash = hash*33 + uint64(s.Name[i])
	}
	if s.Type != nil {
		hash = hash*multiplier + uint64(s.Type.Hash)
	}
	for _, number := range s.Numbers {
		hash = (hash ^ hash>>29 + uint64(number)) * multiplier
	}
	return uint32(hash >> 32)
}

func (s *Signature) String() string {
	text := s.Name
	if s.Type != nil {
		text += " of " + s.Type.String()
	}
	for i, term := range strings.Fields(s.Terms) {
		text += fmt.Sprintf(", %s %d", term, s.Numbers[i])
	}
	return text
}
