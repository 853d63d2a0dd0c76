package dist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"

	"github.com/golaunch/golaunch/runtime/dist/internal/draft"
	"github.com/golaunch/golaunch/runtime/dist/internal/npy"
	"github.com/golaunch/golaunch/runtime/internal/codec"
	"github.com/golaunch/golaunch/runtime/internal/comm"
)

// Save writes the array as a NumPy .npy file, on a file system that all locales
// share. The file appears whole or not at all, and LoadArray reads it on any number
// of locales. A struct becomes a record, and an element that is an array further axes.
func (a *Array[T]) Save(ctx context.Context, path string) error {
	return a.save(ctx, "Array.Save", path, []int{a.Len()}, a.fileBlock())
}

func (a *Array[T]) fileBlock() npy.Block {
	return npy.Block{Lo: []int{a.lo}, Hi: []int{a.hi}, Memory: codec.Bytes(a.own), Strides: []int{1}}
}

// Save writes the box without its halos, as Array.Save does. LoadBox reads it.
func (b *Box[T]) Save(ctx context.Context, path string) error {
	return b.save(ctx, "Box.Save", path, b.shape.Size, b.fileBlock())
}

func (b *Box[T]) fileBlock() npy.Block {
	start := min(b.block.place(b.block.lo).Start, len(b.own)) // an empty block has no first element
	return npy.Block{Lo: b.block.lo, Hi: b.block.hi, Memory: codec.Bytes(b.own[start:]), Strides: b.block.strides}
}

func (s *store[T]) save(ctx context.Context, step, path string, size []int, own npy.Block) error {
	return s.session.Collective(ctx, signatureOf(step, s.number), func(r *comm.Round) error {
		closed := s.use()
		if closed == nil {
			defer s.leave()
		}
		layout, problem := npy.NewLayout(reflect.TypeFor[T](), size)
		err := agreeOnText(r, fmt.Sprintf("the path %q", path), cmp.Or(closed, problem), "all locales must give the same")
		if err == nil {
			err = s.write(ctx, r, path, layout, own)
		}
		if err != nil {
			return fmt.Errorf("writing %s: %w", path, err)
		}
		return nil
	})
}

// write has locale 0 make a draft, which it publishes once all have written their blocks.
func (s *store[T]) write(ctx context.Context, r *comm.Round, path string, layout *npy.Layout, own npy.Block) (err error) {
	var file *draft.File
	var draftPath []byte
	if s.session.ID == 0 {
		if file, err = draft.New(path, layout.Header); err == nil {
			defer file.Discard()
			draftPath = []byte(file.Path())
		}
	}
	draftPath, err = r.Agree(draftPath, err, func(result []byte, paths [][]byte) ([]byte, error) { return append(result, paths[0]...), nil })
	if err != nil {
		return err
	}
	draftName := string(draftPath)
	if _, err = r.Agree(nil, writeBlock(ctx, draftName, layout, own), nil); err != nil {
		_ = os.Remove(draftName) // on each locale, as the first to fail may end the job
		return err
	}
	if file != nil {
		err = file.Publish()
	}
	_, err = r.Agree(nil, err, nil)
	return err
}

func writeBlock(ctx context.Context, path string, layout *npy.Layout, own npy.Block) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("locale 0's file is not seen here (%w); give a path on a file system that all nodes share", err)
	} else if err != nil {
		return err
	}
	if err = layout.Write(ctx, file, own); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
