package dist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/dist/internal/npy"
	"github.com/golaunch/golaunch/runtime/internal/codec"
	"github.com/golaunch/golaunch/runtime/internal/comm"
)

// LoadArray reads a .npy file of one axis, from Save or from NumPy. A file of
// another type or a damaged one is an error on all locales. If there is no file,
// the error is fs.ErrNotExist.
func LoadArray[T any](ctx context.Context, l *runtime.Locale, path string) (*Array[T], error) {
	a := newArray[T](l)
	err := a.load(ctx, "LoadArray", path, func(r *comm.Round, file *npy.Reader) error {
		if len(file.Size) != 1 {
			return fmt.Errorf("it has the shape %s, and an array has one axis; use LoadBox, or save it flattened", npy.FormatShape(file.Size))
		}
		if err := a.spread(r, file.Size[0]); err != nil {
			return err
		}
		_, err := r.Agree(nil, file.Read(ctx, a.fileBlock()), nil)
		return err
	})
	if err != nil {
		return nil, err
	}
	return a, nil
}

// LoadBox reads a .npy file as LoadArray does, and updates the halos. If the
// shape's Size is nil it is the file's, and otherwise the two must be equal.
func LoadBox[T any](ctx context.Context, l *runtime.Locale, path string, shape Shape) (*Box[T], error) {
	b := newBox[T](l)
	err := b.load(ctx, "LoadBox", path, func(r *comm.Round, file *npy.Reader) error {
		var problem error
		if shape.Size == nil {
			shape.Size = file.Size
		} else if !slices.Equal(shape.Size, file.Size) {
			problem = fmt.Errorf("it has the size %v, and not %v; leave Size nil to take the file's", file.Size, shape.Size)
		}
		if _, err := r.Agree(nil, problem, nil); err != nil {
			return err
		}
		if err := b.spread(r, shape); err != nil {
			return err
		}
		if _, err := r.Agree(nil, file.Read(ctx, b.fileBlock()), nil); err != nil {
			return err
		}
		return b.updateHalo(r)
	})
	if err != nil {
		return nil, err
	}
	return b, nil
}

// load calls fill once all locales have opened the same file.
func (s *store[T]) load(ctx context.Context, step, path string, fill func(*comm.Round, *npy.Reader) error) error {
	t := codec.For[T]()
	err := s.session.Collective(ctx, comm.Signature{Name: step, Type: t}, func(r *comm.Round) error {
		var file openFile
		err := cmp.Or(t.CheckPlain(), r.Unreachable())
		if err == nil {
			err = file.open(path, t)
			defer file.Close()
		}
		if err = agreeOnText(r, file.identity, err, "all must read one file, on a file system that they share"); err == nil {
			err = fill(r, file.reader)
		}
		if err != nil {
			return fmt.Errorf("reading %s: %w", path, err)
		}
		return nil
	})
	if err != nil {
		s.free()
	}
	return err
}

type openFile struct {
	*os.File
	reader *npy.Reader
	// identity tells it from another file at its path on another node, and from
	// the next that is saved there.
	identity string
}

func (f *openFile) open(path string, t *codec.Type) (err error) {
	// Opening a named pipe would otherwise wait for its writer.
	if f.File, err = os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0); err != nil {
		return err
	}
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("it is not a regular file, which each locale needs to read its own part")
	}
	if f.reader, err = npy.NewReader(f.File, info.Size(), t.Type); err != nil {
		return err
	}
	f.identity = fmt.Sprintf("a file %q of size %v from %s", info.Name(), f.reader.Size, info.ModTime().UTC().Format(time.RFC3339Nano))
	return nil
}
