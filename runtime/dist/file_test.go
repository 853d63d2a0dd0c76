package dist_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/golaunch/golaunch/internal/testenv"
	"github.com/golaunch/golaunch/runtime"
	"github.com/golaunch/golaunch/runtime/dist"
)

func saveArray[T any](ctx context.Context, l *runtime.Locale, path string, elements ...T) error {
	a := must(dist.NewArray[T](ctx, l, len(elements)))
	lo, hi := a.Bounds()
	copy(a.Local(), elements[lo:hi])
	return errors.Join(a.Save(ctx, path), a.Close(ctx))
}

func expectArray[T comparable](ctx context.Context, l *runtime.Locale, path string, want ...T) {
	a := must(dist.LoadArray[T](ctx, l, path))
	got := make([]T, a.Len())
	check(errors.Join(a.Get(ctx, 0, got), a.Close(ctx)))
	expect(slices.Equal(got, want), "%s holds %v, want %v", path, got, want)
}

func expectBox(ctx context.Context, l *runtime.Locale, path string, shape dist.Shape) {
	b := must(dist.LoadBox[int32](ctx, l, path, dist.Shape{Halo: shape.Halo, Periodic: shape.Periodic}))
	expect(slices.Equal(b.Shape().Size, shape.Size), "%s has the size %v, want %v", path, b.Shape().Size, shape.Size)
	lo, hi := b.Bounds()
	for index := range indicesOf(lo, hi, shape.Halo) {
		expect(int(*b.At(index...)) == numberOf(shape, index), "%v of %s is %d", index, path, *b.At(index...))
	}
	check(b.Close(ctx))
}

func saveBox(ctx context.Context, l *runtime.Locale, path string, shape dist.Shape) {
	b := must(dist.NewBox[int32](ctx, l, shape))
	fill(b, 1)
	check(errors.Join(b.Save(ctx, path), b.Close(ctx)))
}

func filesIn(folder string) (names []string) {
	for _, entry := range must(os.ReadDir(folder)) {
		names = append(names, entry.Name())
	}
	return names
}

func TestWhatIsSavedLoadsOnAnyNumberOfLocales(t *testing.T) {
	t.Chdir(t.TempDir())
	long := make([]int64, 400_001)
	for i := range long {
		long[i] = int64(i)
	}
	shapes := []dist.Shape{{Size: []int{6, 7, 8}, Halo: 2, Periodic: []bool{true, false, true}}, {Size: []int{2, 1}, Halo: 1}, {Size: []int{3, 0}}}
	run(t, 8, func(ctx context.Context, l *runtime.Locale) {
		check(errors.Join(saveArray(ctx, l, "long", long...), saveArray(ctx, l, "short", 1.5, 2.5), saveArray[bool](ctx, l, "empty")))
		for i, shape := range shapes {
			saveBox(ctx, l, fmt.Sprint(i), shape)
		}
	})
	everywhere(t, func(ctx context.Context, l *runtime.Locale) {
		a := must(dist.LoadArray[int64](ctx, l, "long"))
		lo, hi := a.Bounds()
		expect(a.Len() == len(long) && slices.Equal(a.Local(), long[lo:hi]), "the long array has changed")
		expectArray(ctx, l, "short", 1.5, 2.5)
		expectArray[bool](ctx, l, "empty")
		for i, shape := range shapes {
			expectBox(ctx, l, fmt.Sprint(i), shape)
		}
	})
}

func TestSaveReplacesAFileAsAnEditorWould(t *testing.T) {
	t.Chdir(t.TempDir())
	const abandoned = ".real.npy.AAAAAAAAAAAAAAAAAAAAAAAAAA.partial"
	check(errors.Join(os.WriteFile("real.npy", nil, 0o640), os.Symlink("real.npy", "link"),
		os.WriteFile(abandoned, []byte("left by a killed job"), 0o600), os.WriteFile(".real.npy.mine.partial", []byte("a user's"), 0o600)))
	run(t, 3, func(ctx context.Context, l *runtime.Locale) {
		check(saveArray(ctx, l, "link", 1, 2, 3))
		expectArray(ctx, l, "real.npy", 1, 2, 3)
	})
	if names, mode := filesIn("."), must(os.Stat("real.npy")).Mode(); !slices.Equal(names, []string{".real.npy.mine.partial", "link", "real.npy"}) || mode != 0o640 {
		t.Errorf("the folder holds %v, and the file's mode is %v", names, mode)
	}
}

func TestTeamsThatSaveToOnePathLeaveOneWholeFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.npy")
	run(t, 4, func(ctx context.Context, l *runtime.Locale) {
		team := must(l.Split(ctx, l.ID%2, 0))
		for range 10 {
			check(saveArray(ctx, team, path, l.ID%2, l.ID%2))
		}
		check(l.Barrier(ctx))
		a, got := must(dist.LoadArray[int](ctx, l, path)), make([]int, 2)
		check(errors.Join(a.Get(ctx, 0, got), a.Close(ctx)))
		expect(got[0] == got[1], "the file holds %v", got)
	})
}

func TestBadFilesAreErrorsOnAllLocales(t *testing.T) {
	t.Chdir(t.TempDir())
	run(t, 3, func(ctx context.Context, l *runtime.Locale) {
		check(errors.Join(saveArray(ctx, l, "ints", 1, 2, 3), saveArray(ctx, l, "cut", 1, 2, 3), saveArray(ctx, l, "triples", [3]int{})))
		if l.ID == 0 {
			check(errors.Join(os.Truncate("cut", 140), syscall.Mkfifo("pipe", 0o600)))
		}
		check(l.Barrier(ctx))
		load := func(path string) error { return errorOf(dist.LoadArray[int](ctx, l, path)) }
		expect(errors.Is(load("absent"), fs.ErrNotExist), "a missing file is not fs.ErrNotExist")
		expectError(load("cut"), "cut", "damaged")
		expectError(load("pipe"), "not a regular file")
		expectError(load("triples"), "(1, 3)", "LoadBox")
		expectError(load([]string{"ints", "ints", "absent"}[l.ID]), "absent")
		expectError(load([]string{"ints", "ints", "triples"}[l.ID]), "all must read one file")
		expectError(errorOf(dist.LoadArray[float64](ctx, l, "ints")), "'<i8'", "float64")
		expectError(errorOf(dist.LoadArray[[2]int](ctx, l, "triples")), "must end in (2,)")
		expectError(errorOf(dist.LoadArray[string](ctx, l, "ints")), "holds pointers")
		expectError(errorOf(dist.LoadBox[int](ctx, l, "triples", dist.Shape{Size: []int{3, 1}})), "[1 3], and not [3 1]")

		expectError(saveArray(ctx, l, "absent/a.npy", 1), "absent/a.npy", "no such file")
		expectError(saveArray(ctx, l, "pipe", 1), "not a regular file")
		expectError(saveArray(ctx, l, fmt.Sprint(l.ID), 1), `locale 0 has the path "0"`)
		expectArray(ctx, l, "ints", 1, 2, 3)
	})
	if names := filesIn("."); !slices.Equal(names, []string{"cut", "ints", "pipe", "triples"}) {
		t.Errorf("the folder holds %v", names)
	}
}

// numPy runs a script. Debian's NumPy is for the system's own Python.
func numPy(t *testing.T, script string) {
	for _, python := range []string{"/usr/bin/python3", "python3"} {
		if exec.Command(python, "-c", "import numpy").Run() != nil {
			continue
		}
		if out, err := exec.Command(python, "-c", "import numpy as np\n"+script).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	testenv.Missing(t, "NumPy")
}

type particle struct {
	Alive bool
	At    [2]float64
	Größe int16
	Tags  [2]struct{ A, B uint8 }
}

var particles = []particle{{true, [2]float64{1, 2}, -3, [2]struct{ A, B uint8 }{{4, 5}, {6, 7}}}, {}, {Größe: 9}}

func TestNumPyReadsWhatIsSaved(t *testing.T) {
	t.Chdir(t.TempDir())
	run(t, 5, func(ctx context.Context, l *runtime.Locale) {
		check(errors.Join(
			saveArray(ctx, l, "bool", true, false), saveArray[int8](ctx, l, "int8", -1, 2), saveArray[uint16](ctx, l, "uint16", 1, 65535),
			saveArray(ctx, l, "int64", -1, 1<<40), saveArray[float32](ctx, l, "float32", 0.5), saveArray[float64](ctx, l, "float64"),
			saveArray(ctx, l, "complex128", 1+2i), saveArray(ctx, l, "pairs", [2]int32{1, 2}, [2]int32{3, 4}),
			saveArray(ctx, l, "particles", particles...)))
		saveBox(ctx, l, "box", dist.Shape{Size: []int{3, 10, 4}, Halo: 1})
	})
	numPy(t, `
for name, want in dict(bool=[True, False], int8=[-1, 2], uint16=[1, 65535], int64=[-1, 1<<40], float32=[0.5], float64=[], complex128=[1+2j]).items():
    a = np.load(name)
    assert a.dtype == name and a.tolist() == want, (name, a)
assert np.load('pairs').tolist() == [[1, 2], [3, 4]]
assert np.array_equal(np.load('box', mmap_mode='r'), np.arange(1, 121).reshape(3, 10, 4))
p = np.load('particles')
assert p.dtype.names == ('Alive', 'At', 'Größe', 'Tags') and p['Größe'].tolist() == [-3, 0, 9], p
assert p[0]['Alive'] and p[0]['At'].tolist() == [1, 2] and p[0]['Tags'].tolist() == [(4, 5), (6, 7)], p
`)
}

func TestNumPysFilesLoad(t *testing.T) {
	t.Chdir(t.TempDir())
	numPy(t, `
np.save('ints', np.arange(3))
np.save('big', np.array([1.5, -2], '>f8'))
np.save('complex', np.array([1+2j], '>c8'))
np.save('columns', np.array([[1, 2, 3], [4, 5, 6]], 'f4').T)
for version in 1, 2, 3:
    with open(f'v{version}.npy', 'wb') as f:
        np.lib.format.write_array(f, np.array([True, False]), (version, 0))
box = np.arange(1, 121, dtype='i4').reshape(3, 10, 4)
np.save('box', box)
np.save('fortran', np.asfortranarray(box.astype('>i4')))
fields = [('alive', '?'), ('at', 'f8', 2), ('größe', 'i2'), ('tags', [('a', 'u1'), ('b', 'u1')], 2)]
for align in False, True:
    p = np.zeros(3, np.dtype(fields, align=align))
    p[0], p['größe'][2] = (True, [1, 2], -3, [(4, 5), (6, 7)]), 9
    np.save(f'aligned{align}', p)
np.save('objects', np.array([{}]))
np.save('text', np.array(['a']))
np.save('scalar', np.int64(1))
np.savez('archive', a=box)
`)
	run(t, 5, func(ctx context.Context, l *runtime.Locale) {
		expectArray(ctx, l, "ints.npy", 0, 1, 2)
		expectArray(ctx, l, "big.npy", 1.5, -2)
		expectArray[complex64](ctx, l, "complex.npy", 1+2i)
		expectArray(ctx, l, "columns.npy", [2]float32{1, 4}, [2]float32{2, 5}, [2]float32{3, 6})
		for _, path := range []string{"v1.npy", "v2.npy", "v3.npy"} {
			expectArray(ctx, l, path, true, false)
		}
		expectBox(ctx, l, "box.npy", dist.Shape{Size: []int{3, 10, 4}, Halo: 1})
		expectBox(ctx, l, "fortran.npy", dist.Shape{Size: []int{3, 10, 4}, Halo: 1})
		expectArray(ctx, l, "alignedFalse.npy", particles...)
		expectArray(ctx, l, "alignedTrue.npy", particles...)
		for _, refused := range [][2]string{{"objects.npy", "'|O'"}, {"text.npy", "'<U1'"}, {"scalar.npy", "shape ()"}, {"archive.npz", "unzip"}} {
			expectError(errorOf(dist.LoadArray[int64](ctx, l, refused[0])), refused[1])
		}
	})
}
