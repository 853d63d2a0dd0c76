// Package room refuses memory that would only get a locale killed. Each locale
// says what it needs and which limits it is under: its node's, and those of its
// memory cgroups. The needs of the locales that share a limit are then added up.
package room

import (
	"fmt"

	"github.com/golaunch/golaunch/runtime/internal/codec"
)

type claim struct {
	Node, Bytes int
	Limits      []limit
}

// Claim is a locale's contribution to Judge. Node is any number that the locales
// of one node share.
func Claim(node, bytes int) []byte {
	const pageTableShare = 256
	return claim{node, min(bytes+bytes/pageTableShare, unlimited), readLimits("/")}.encode()
}

func (c claim) encode() []byte {
	encoded, _ := codec.Append(nil, codec.For[claim](), c) // numbers always can be
	return encoded
}

// Judge takes the claims of all locales, in order of ID, and says which do not fit.
func Judge(claims [][]byte) error {
	type shared struct {
		node   int
		cgroup uint64
	}
	decoded, needs := make([]claim, len(claims)), map[shared]int{}
	for id, encoded := range claims {
		c, err := codec.Decode[claim](encoded, codec.For[claim](), nil)
		if err != nil {
			return err
		}
		decoded[id] = c
		for _, l := range c.Limits {
			key := shared{c.Node, l.Cgroup}
			needs[key] = min(needs[key]+c.Bytes, unlimited)
		}
	}
	for id, c := range decoded {
		for _, l := range c.Limits {
			switch need := needs[shared{c.Node, l.Cgroup}]; {
			case need <= l.Free || c.Bytes == 0:
			case l.Cgroup == 0:
				return fmt.Errorf("the node of locale %d needs %d bytes of memory for this, and has %d free; use more nodes or less data", id, need, l.Free)
			default:
				return fmt.Errorf("the memory cgroup of locale %d needs %d bytes of memory for this, and its limit leaves %d; "+
					"ask the scheduler or container for more memory, or use more nodes or less data", id, need, l.Free)
			}
		}
	}
	return nil
}
