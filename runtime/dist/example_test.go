package dist_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/dist"
)

// These run as a job of one locale. Under golaunch the calls are the same.

func ExampleArray_BoundsOf() {
	ctx, l := context.Background(), must(runtime.Init())
	defer l.Close()

	a := must(dist.NewArray[float64](ctx, l, 1000))
	defer a.Close(ctx)
	for id := range l.NumLocales {
		lo, hi := a.BoundsOf(id)
		fmt.Printf("locale %d has [%d:%d]\n", id, lo, hi)
	}
	// Output: locale 0 has [0:1000]
}

func ExampleArray_Gather() {
	ctx, l := context.Background(), must(runtime.Init())
	defer l.Close()

	squares := must(dist.NewArray[int](ctx, l, 100))
	defer squares.Close(ctx)
	lo, hi := squares.Bounds()
	for i := lo; i < hi; i++ {
		squares.Local()[i-lo] = i * i
	}
	check(l.Barrier(ctx)) // all have written

	got := make([]int, 3)
	check(squares.Gather(ctx, []int{99, 3, 99}, got))
	fmt.Println(got)
	// Output: [9801 9 9801]
}

func ExampleArray_Scatter() {
	ctx, l := context.Background(), must(runtime.Init())
	defer l.Close()

	a := must(dist.NewArray[float32](ctx, l, 5))
	defer a.Close(ctx)
	if l.ID == 0 {
		check(a.Scatter(ctx, []int{4, 0, 4}, []float32{1, 2, 3}))
	}
	check(l.Barrier(ctx))
	fmt.Println(a.Local())
	// Output: [2 0 0 0 3]
}

func ExampleScatterAdd() {
	ctx, l := context.Background(), must(runtime.Init())
	defer l.Close()

	histogram := must(dist.NewArray[int](ctx, l, 4))
	defer histogram.Close(ctx)
	bins := []int{3, 0, 3, 1, 3} // of this locale's samples
	check(dist.ScatterAdd(ctx, histogram, bins, []int{1, 1, 1, 1, 1}))
	check(l.Barrier(ctx))
	fmt.Println(histogram.Local())
	// Output: [1 1 0 3]
}

func ExampleCompareAndSwap() {
	ctx, l := context.Background(), must(runtime.Init())
	defer l.Close()

	claims := must(dist.NewArray[int64](ctx, l, 10))
	defer claims.Close(ctx)
	for range 2 {
		fmt.Println(must(dist.CompareAndSwap(ctx, claims, 7, 0, int64(l.ID+1))))
	}
	// Output:
	// true
	// false
}

func ExampleArray_Save() {
	ctx, l := context.Background(), must(runtime.Init())
	defer l.Close()
	folder := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(folder)

	type star struct{ Mass, Age float32 }
	stars := must(dist.NewArray[star](ctx, l, 1000))
	defer stars.Close(ctx)
	path := filepath.Join(folder, "stars.npy")
	check(stars.Save(ctx, path)) // in Python: numpy.load("stars.npy")["Mass"]
	fmt.Println(must(os.Stat(path)).Size(), "bytes")
	// Output: 8128 bytes
}

// A program resumes from its checkpoint if there is one.
func ExampleLoadArray() {
	ctx, l := context.Background(), must(runtime.Init())
	defer l.Close()
	folder := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(folder)

	path := filepath.Join(folder, "runs.npy")
	for range 2 {
		runs, err := dist.LoadArray[int64](ctx, l, path)
		if errors.Is(err, fs.ErrNotExist) {
			runs, err = dist.NewArray[int64](ctx, l, 1)
		}
		check(err)
		fmt.Println(must(dist.Add(ctx, runs, 0, 1)), "before this one")
		check(runs.Save(ctx, path))
		check(runs.Close(ctx))
	}
	// Output:
	// 0 before this one
	// 1 before this one
}

// One step of diffusion on a torus.
func ExampleNewBox() {
	ctx, l := context.Background(), must(runtime.Init())
	defer l.Close()

	shape := dist.Shape{Size: []int{3, 4}, Halo: 1, Periodic: []bool{true, true}}
	u, next := must(dist.NewBox[float64](ctx, l, shape)), must(dist.NewBox[float64](ctx, l, shape))
	defer u.Close(ctx)
	defer next.Close(ctx)
	lo, hi := u.Bounds()
	if l.ID == 0 {
		*u.At(0, 0) = 4
	}
	check(u.UpdateHalo(ctx))
	for i := lo[0]; i < hi[0]; i++ {
		for j := lo[1]; j < hi[1]; j++ {
			*next.At(i, j) = (*u.At(i-1, j) + *u.At(i+1, j) + *u.At(i, j-1) + *u.At(i, j+1)) / 4
		}
	}
	fmt.Println(*next.At(0, 0), *next.At(0, 3), *next.At(2, 0))
	// Output: 0 1 1
}

func ExampleBox_UpdateHalo() {
	ctx, l := context.Background(), must(runtime.Init())
	defer l.Close()

	ring := must(dist.NewBox[int](ctx, l, dist.Shape{Size: []int{4}, Halo: 2, Periodic: []bool{true}}))
	defer ring.Close(ctx)
	lo, hi := ring.Bounds()
	for i := lo[0]; i < hi[0]; i++ {
		*ring.At(i) = i
	}
	check(ring.UpdateHalo(ctx))
	fmt.Println(*ring.At(-2), *ring.At(-1), *ring.At(4), *ring.At(5))
	// Output: 2 3 0 1
}

func ExampleBox_Local() {
	ctx, l := context.Background(), must(runtime.Init())
	defer l.Close()

	b := must(dist.NewBox[int](ctx, l, dist.Shape{Size: []int{2, 3}, Halo: 1}))
	defer b.Close(ctx)
	lo, _ := b.Bounds()
	*b.At(lo...) = 7
	data, strides := b.Local()
	fmt.Println(len(data), strides, data[strides[0]+strides[1]])
	// Output: 20 [5 1] 7
}

func ExampleBox_Get() {
	ctx, l := context.Background(), must(runtime.Init())
	defer l.Close()

	b := must(dist.NewBox[int](ctx, l, dist.Shape{Size: []int{2, 3}, Periodic: []bool{false, true}}))
	defer b.Close(ctx)
	check(b.Put(ctx, []int{0, 0}, []int{2, 3}, []int{1, 2, 3, 4, 5, 6}))
	acrossTheSeam := make([]int, 4)
	check(b.Get(ctx, []int{0, -1}, []int{2, 1}, acrossTheSeam))
	fmt.Println(acrossTheSeam)
	// Output: [3 1 6 4]
}

func ExampleBox_Put() {
	ctx, l := context.Background(), must(runtime.Init())
	defer l.Close()

	b := must(dist.NewBox[int](ctx, l, dist.Shape{Size: []int{2, 3}}))
	defer b.Close(ctx)
	check(b.Put(ctx, []int{0, 1}, []int{2, 2}, []int{8, 9})) // the middle column
	fmt.Println(b.Local())
	// Output: [0 8 0 0 9 0] [3 1]
}

func ExampleLoadBox() {
	ctx, l := context.Background(), must(runtime.Init())
	defer l.Close()
	folder := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(folder)

	path := filepath.Join(folder, "field.npy")
	saved := must(dist.NewBox[float64](ctx, l, dist.Shape{Size: []int{4, 5, 6}}))
	defer saved.Close(ctx)
	check(saved.Save(ctx, path))

	loaded := must(dist.LoadBox[float64](ctx, l, path, dist.Shape{Halo: 2})) // of the file's size
	defer loaded.Close(ctx)
	fmt.Printf("%+v\n", loaded.Shape())
	fmt.Println(loaded.BoundsOf(0))
	// Output:
	// {Size:[4 5 6] Halo:2 Periodic:[false false false]}
	// [0 0 0] [4 5 6]
}

var (
	newCounts = runtime.Register("newCounts", func(ctx context.Context, l *runtime.Locale, n int) (*dist.Array[int], error) {
		return dist.NewArray[int](ctx, l, n)
	})
	ownLength = runtime.Register("ownLength", func(_ context.Context, _ *runtime.Locale, a *dist.Array[int]) (int, error) {
		return len(a.Local()), nil
	})
)

// An array in a call is the receiver's own handle, so a program under Main needs
// no global variable for it.
func Example_calls() {
	ctx, l := context.Background(), must(runtime.Init())
	defer l.Close()

	counts := must(newCounts.OnAll(ctx, l, 12))[0]
	fmt.Println(must(ownLength.OnAll(ctx, l, counts)))
	// Output: [12]
}
