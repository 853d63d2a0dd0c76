package environ

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestWith(t *testing.T) {
	got := List{"A=1", "B=2", "C=3"}.With("B", "D=4", "A=5", "D=6", "E=7", "E")
	if want := (List{"C=3", "A=5", "D=6"}); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnEditorAgreesWithWith(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	base := List{"A=0", "AB=0", "Z=0"}
	entries := []string{"A", "A=", "A=1", "A==", "AB", "AB=1", "AB=2", "N=1"}
	editor, changes := NewEditor(base), make([]string, 3)
	for range 5000 {
		for i := range changes {
			if changes[i] == "" || random.IntN(3) == 0 {
				changes[i] = entries[random.IntN(len(entries))]
			}
		}
		some := changes[:len(changes)-random.IntN(20)/19]
		if got, want := editor.With(some...), base.With(some...); !slices.Equal(got, want) {
			t.Fatalf("%q gives %q, want %q", some, got, want)
		}
	}
}
