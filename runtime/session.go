package runtime

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/internal/contract"
	"github.com/golaunch/golaunch/runtime/internal/backend"
	"github.com/golaunch/golaunch/runtime/internal/inherit"
	"github.com/golaunch/golaunch/runtime/internal/pmi"
)

var errAbandoned = errors.New("an earlier collective was cancelled, so the locales are out of step: end the job")

// session is the locale's link to the launcher. It says nothing until the
// first collective, since an MPI library may want the descriptor instead.
type session struct {
	fd   int
	turn chan struct{} // holds a token while a collective runs, and guards the rest

	file     *os.File
	client   *pmi.Client
	rounds   int
	unusable error
}

func newSession(l *Locale) *session {
	s := &session{turn: make(chan struct{}, 1)}
	rank, size := os.Getenv(contract.EnvPMIRank), os.Getenv(contract.EnvPMISize)
	switch {
	case l.NumLocales == 1:
	case os.Getenv(contract.EnvPMIFD) == "":
		s.unusable = fmt.Errorf("this job has %d locales but no %s to reach them through: "+
			"start it with golaunch itself or with mpiexec.hydra", l.NumLocales, contract.EnvPMIFD)
	case rank != strconv.Itoa(l.ID) || size != strconv.Itoa(l.NumLocales):
		s.unusable = fmt.Errorf("this is locale %d of %d, but %s belongs to rank %q of %q: start the job with one launcher only",
			l.ID, l.NumLocales, contract.EnvPMIFD, rank, size)
	default:
		s.fd, s.unusable = inherit.Descriptor(contract.EnvPMIFD)
	}
	return s
}

// collective runs body with the session to itself.
func (l *Locale) collective(ctx context.Context, name string, body func(round) error) error {
	s := l.session
	err := ctx.Err()
	if err == nil {
		select {
		case s.turn <- struct{}{}:
			defer func() { <-s.turn }()
			if err = s.unusable; err == nil {
				s.rounds++
				err = body(round{ctx: ctx, locale: l, name: name, number: s.rounds})
			}
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err != nil {
		return fmt.Errorf("%s on locale %d: %w", name, l.ID, err)
	}
	return nil
}

// talk runs requests until ctx ends. PMI cannot take a request back, and the
// descriptor must stay blocking for MPI's sake, so a cancelled talk is left
// behind on its goroutine and the session is over.
func (s *session) talk(ctx context.Context, requests func(*pmi.Client) error) error {
	result := make(chan error, 1)
	go func() {
		err := s.connect()
		if err == nil {
			err = requests(s.client)
		}
		result <- err
	}()
	select {
	case err := <-result:
		s.unusable = err
		return err
	case <-ctx.Done():
		s.unusable = errAbandoned
		return ctx.Err()
	}
}

func (s *session) connect() error {
	if s.client != nil {
		return nil
	}
	// A copy, so that closing it leaves an MPI library's alone.
	fd, err := unix.FcntlInt(uintptr(s.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("%s=%d: %w", contract.EnvPMIFD, s.fd, err)
	}
	s.file = os.NewFile(uintptr(fd), contract.EnvPMIFD)
	s.client, err = pmi.Dial(s.file)
	return err
}

func (s *session) close() error {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	healthy := s.unusable == nil
	s.unusable = backend.Closed("locale")
	if !healthy || s.client == nil {
		return nil
	}
	return errors.Join(s.client.Finalize(), s.file.Close())
}
