package comm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/golaunch/golaunch/runtime/internal/comm/collective"
	"github.com/golaunch/golaunch/runtime/internal/pmi"
)

// launcherPath is the locale's connection to the launcher. It serves for
// joining, and carries the collectives of a job whose nodes have no UCX.
//
// A collective is a series of steps, each of which ends in a barrier. In an up
// step every locale puts a piece for locale 0, and in the down step that
// follows, locale 0 puts one for all.
type launcherPath struct {
	id, locales int
	prefix      string
	closed      <-chan struct{}

	mu     sync.Mutex // held for a step, also by one that its caller has left behind
	file   *os.File
	client *pmi.Client
	steps  int
	broken error
}

// A piece's first byte.
const (
	pieceMore    = '+' // the same locale has another
	pieceLast    = '.'
	pieceAbandon = '!' // the rest says why the collectives are over

	// pieceBytes bounds what the launcher holds for each locale.
	pieceBytes = 16 << 10
)

// joins keeps the keys of a process's successive Locales apart.
var joins atomic.Int64

func dialLauncher(config Config, closed <-chan struct{}) (*launcherPath, error) {
	file, err := config.OpenPMI()
	if err != nil {
		return nil, err
	}
	client, err := pmi.Dial(file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &launcherPath{id: config.ID, locales: config.Locales, prefix: fmt.Sprint("golaunch", joins.Add(1)), closed: closed, file: file, client: client}, nil
}

func (l *launcherPath) swapCards(own card, announced func()) ([]card, error) {
	key := func(id int) string { return fmt.Sprintf("%s.card.%d", l.prefix, id) }
	err := l.client.Put(key(l.id), own.encode())
	if err == nil {
		err = l.client.EnterBarrier()
	}
	if announced(); err == nil {
		err = l.client.AwaitBarrier()
	}
	if err != nil {
		return nil, err
	}
	cards := make([]card, l.locales)
	for id := range cards {
		encoded, err := l.client.Get(key(id))
		if err != nil {
			return nil, fmt.Errorf("locale %d did not join, so it is not a Go program of this release: %w", id, err)
		}
		cards[id] = decodeCard(encoded)
	}
	return cards, nil
}

// key is used again in later steps if the launcher allows, so that it stays small.
func (l *launcherPath) key(sender int) string {
	step := l.steps
	if l.client.Overwrites() {
		step %= 2
	}
	return fmt.Sprintf("%s.%d.%d", l.prefix, step, sender)
}

// step returns all the pieces that are for this locale. The caller holds the lock.
func (l *launcherPath) step(piece []byte) (pieces [][]byte, err error) {
	isUp := l.steps%2 == 0
	if isUp || l.id == 0 {
		err = l.client.Put(l.key(l.id), piece)
	}
	if err == nil {
		err = l.client.EnterBarrier()
	}
	if err == nil {
		err = l.client.AwaitBarrier()
	}
	if !isUp {
		pieces = make([][]byte, 1)
	} else if l.id == 0 {
		pieces = make([][]byte, l.locales)
	}
	for sender := 0; sender < len(pieces) && err == nil; sender++ {
		pieces[sender], err = l.client.Get(l.key(sender))
	}
	l.steps++
	if err == nil && !isUp && pieces[0][0] == pieceAbandon {
		err = collective.OutOfStep(pieces[0][1:])
	}
	l.broken = err
	return pieces, err
}

// stepUntil runs a step until ctx ends. PMI cannot take a request back, and the
// descriptor must stay blocking for MPI's sake, so the step has a goroutine.
func (l *launcherPath) stepUntil(ctx context.Context, piece []byte) ([][]byte, error) {
	var pieces [][]byte
	done := make(chan error, 1)
	l.mu.Lock()
	go func() {
		err := l.broken
		if err == nil {
			pieces, err = l.step(piece)
		}
		l.mu.Unlock()
		done <- err
	}()
	select {
	case err := <-done:
		return pieces, err
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-l.closed:
		return nil, errClosed
	}
}

func cutPiece(data []byte) (piece, rest []byte) {
	if len(data) > pieceBytes {
		return append([]byte{pieceMore}, data[:pieceBytes]...), data[pieceBytes:]
	}
	return append([]byte{pieceLast}, data...), nil
}

// Submit implements collective.Relay. On locale 0 it returns after an up step.
func (l *launcherPath) Submit(ctx context.Context, entry []byte) (entries [][]byte, verdict []byte, err error) {
	if l.id == 0 {
		entries = make([][]byte, l.locales)
	}
	for {
		var piece []byte
		piece, entry = cutPiece(entry)
		pieces, err := l.stepUntil(ctx, piece)
		if err != nil {
			return nil, nil, err
		}
		if l.id == 0 {
			if piece = collect(entries, pieces); piece == nil {
				return entries, nil, nil
			}
		}
		if pieces, err = l.stepUntil(ctx, piece); err != nil {
			return nil, nil, err
		}
		if verdict = append(verdict, pieces[0][1:]...); pieces[0][0] == pieceLast {
			return nil, verdict, nil
		}
	}
}

// Announce implements collective.Relay.
func (l *launcherPath) Announce(ctx context.Context, verdict []byte) error {
	for {
		var piece []byte
		piece, verdict = cutPiece(verdict)
		if _, err := l.stepUntil(ctx, piece); err != nil || piece[0] == pieceLast {
			return err
		}
		pieces, err := l.stepUntil(ctx, []byte{pieceLast})
		if err != nil {
			return err
		}
		if abandoning := collect(make([][]byte, l.locales), pieces); abandoning != nil {
			_, err = l.stepUntil(ctx, abandoning)
			return err
		}
	}
}

// collect adds an up step's pieces to the entries. Unless those are now whole,
// it returns the piece that must go down.
func collect(entries, pieces [][]byte) (down []byte) {
	for sender, piece := range pieces {
		switch piece[0] {
		case pieceAbandon:
			return piece
		case pieceMore:
			down = []byte{pieceMore}
		}
		entries[sender] = append(entries[sender], piece[1:]...)
	}
	return down
}

// Abandon goes through the steps that remain until the others have been told.
func (l *launcherPath) Abandon(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.broken == nil {
		_, _ = l.step(append([]byte{pieceAbandon}, cause.Error()...))
	}
}

func (l *launcherPath) close() error {
	if !l.mu.TryLock() {
		return nil // in a step that may never end
	}
	defer l.mu.Unlock()
	l.broken = errClosed
	return errors.Join(l.client.Finalize(), l.file.Close())
}
