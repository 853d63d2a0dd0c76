// Mg is the multigrid kernel of the NAS Parallel Benchmarks: four V-cycles on a
// periodic cube, whose residual must have the published norm. With -checkpoint it
// saves each cycle, and resumes from the last on any number of locales.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/dist"
)

const (
	cycles    = 4
	tolerance = 1e-8
)

type class struct {
	side int
	norm float64
}

var classes = map[string]class{"S": {32, 0.5307707005734e-4}, "A": {256, 0.2433365309069e-5}}

func main() {
	log.SetFlags(0)
	log.SetPrefix("mg: ")
	name := flag.String("class", "S", "S for a side of 32, or A for 256")
	folder := flag.String("checkpoint", "", "a folder that all nodes share, to save in and resume from")
	flag.Parse()
	c, known := classes[strings.ToUpper(*name)]
	if !known {
		log.Fatal("-class must be S or A")
	}
	locale, err := runtime.Init()
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(context.Background(), locale, c, checkpoints{*folder, c.side}), locale.Close()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, locale *runtime.Locale, c class, saved checkpoints) error {
	u, resumed, err := saved.resume(ctx, locale)
	if err != nil {
		return err
	}
	s, err := newSolver(ctx, locale, u)
	if err != nil {
		return err
	}
	start := time.Now()
	for done := resumed + 1; done <= cycles; done++ {
		if err := s.cycle(ctx); err != nil {
			return err
		}
		if err := saved.save(ctx, locale, u, done); err != nil {
			return err
		}
	}
	norm, err := s.norm(ctx)
	if err != nil {
		return err
	}
	if isClose := math.Abs(norm-c.norm) <= tolerance*c.norm; !isClose {
		return fmt.Errorf("wrong result: the norm is %.12e, and the published one %.12e", norm, c.norm)
	}
	if locale.ID == 0 {
		fmt.Printf("side %d on %d locales, from cycle %d to %d in %v, norm %.12e, result ok\n",
			c.side, locale.NumLocales, resumed, cycles, time.Since(start).Round(time.Millisecond), norm)
	}
	return nil
}

// checkpoints names each file for its cycle, so that a file is all of the state.
type checkpoints struct {
	folder string // empty for none
	side   int
}

func (c checkpoints) path(done int) string {
	return filepath.Join(c.folder, fmt.Sprintf("side%d-cycle%d.npy", c.side, done))
}

// resume returns the latest solution and how many cycles it has had, which may be none.
func (c checkpoints) resume(ctx context.Context, locale *runtime.Locale) (u *dist.Box[float64], done int, err error) {
	for done = cycles; done > 0 && c.folder != ""; done-- {
		if u, err = dist.LoadBox[float64](ctx, locale, c.path(done), cube(c.side)); !errors.Is(err, fs.ErrNotExist) {
			return u, done, err
		}
	}
	u, err = dist.NewBox[float64](ctx, locale, cube(c.side))
	return u, 0, err
}

func (c checkpoints) save(ctx context.Context, locale *runtime.Locale, u *dist.Box[float64], done int) error {
	if c.folder == "" {
		return nil
	}
	if err := u.Save(ctx, c.path(done)); err != nil || locale.ID != 0 || done == 1 {
		return err
	}
	return os.Remove(c.path(done - 1))
}
