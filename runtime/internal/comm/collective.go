package comm

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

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

// collectives is a Session's state for them.
type collectives struct {
	turn      chan struct{} // holds a token while one runs, and guards the buffers
	begun     atomic.Int64
	abandoned atomic.Pointer[abandonment]

	round Round
	small [256]byte
	buffers

	wantsBoard bool
	board      *board
}

// buffers are kept from one collective to the next, while they are small.
type buffers struct {
	entry, verdict    []byte
	bundles, parts    [][]byte
	inbound, outbound []Parcel
}

// Round is one collective in progress.
type Round struct {
	ctx       context.Context
	session   *Session
	signature Signature
	hash      uint32 // of the signature
	number    int
	rule      Rule
}

// Collective runs body, which must begin with Agree, while no other does. A
// locale that gives up halfway can never be in step with the others again, so
// then all later collectives fail, everywhere.
func (s *Session) Collective(ctx context.Context, signature Signature, body func(*Round) error) error {
	err := s.takeTurn(ctx)
	if err == nil {
		err = s.runRound(ctx, signature, body)
	}
	if err != nil {
		return fmt.Errorf("%s on locale %d: %w", signature.Name, s.ID, err)
	}
	return nil
}

func (s *Session) takeTurn(ctx context.Context) error {
	if a := s.abandoned.Load(); a != nil && !s.isClosed() {
		return a.cause
	}
	err := s.await(ctx)
	if err == nil {
		select {
		case s.turn <- struct{}{}:
			return nil
		default:
		}
		select {
		case s.turn <- struct{}{}:
			return nil
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if ctx.Err() != nil {
		s.abandon(int(s.begun.Load())+1, ctx.Err())
	}
	return err
}

var errPanicked = errors.New("it panicked")

func (s *Session) runRound(ctx context.Context, signature Signature, body func(*Round) error) error {
	span, returned := traceStart(signature.Name), false
	s.round = Round{ctx: ctx, session: s, signature: signature, hash: signature.hash(), number: int(s.begun.Add(1))}
	defer func() {
		if !returned {
			s.abandon(s.round.number, errPanicked)
		}
		s.round.ctx = nil
		s.dropLargeBuffers()
		span.end()
		<-s.turn
	}()
	var err error
	if a := s.abandoned.Load(); a != nil { // while this one waited for its turn
		err = a.cause
	} else if s.wantsBoard {
		err = s.round.openBoard()
	}
	if err == nil {
		err = body(&s.round)
	}
	returned = true
	return err
}

const keptBytes = 256 << 10

func (s *Session) dropLargeBuffers() {
	isLarge := cap(s.entry) > keptBytes || cap(s.verdict) > keptBytes || s.unreachable != nil
	for i := range s.inbound {
		isLarge = isLarge || cap(s.inbound[i].Data) > keptBytes
	}
	if isLarge {
		s.buffers = buffers{}
	}
}
