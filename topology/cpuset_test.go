package topology

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// TestMain fixes the seed of the property tests; -rapid.seed overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestParseCPUSet(t *testing.T) {
	for list, want := range map[string]string{
		"": "", " 3\n": "3", "0-3,8": "0-3,8", "8, 0 - 3,2,4": "0-4,8", "0,1": "0-1", "5-40": "5-40", "0-16383": "0-16383",
	} {
		same(t, list, cpus(list).String(), want)
	}
	for list, want := range map[string]string{
		"0-5000000": "16384", "16384": "16384", "1-99999999999999999999999": "16384", strings.Repeat("0-16383,", 1e6): "limit",
		"3-1": "backwards", "-1": "not a number", "1,,2": "not a number", "1-2-3": "not a number", "+1": "not a number", "a\nb": "not a number",
	} {
		_, err := ParseCPUSet(list)
		refused(t, err, want)
	}
}

func TestParseCPUMask(t *testing.T) {
	for mask, want := range map[string]string{
		"0x0": "", "0000000f": "0-3", "0x00000001,,0x80000000": "31,64", "3,00000000": "32-33",
		"0xf...f": "0-16383", "0xf...f,0x00000001": "0,32-16383", strings.Repeat("0,", 600) + "1": "0",
	} {
		got, err := parseCPUMask(mask)
		if err != nil || got != cpus(want) {
			t.Errorf("%.30q = %s, %v; want %s", mask, got, err, want)
		}
	}
	_, err := parseCPUMask("0x1" + strings.Repeat(",", 512) + "0x0")
	refused(t, err, "16384")
	_, err = parseCPUMask("0-3")
	refused(t, err, "hexadecimal")
}

func TestCPUSetAgreesWithLists(t *testing.T) {
	numbers := rapid.SliceOf(rapid.OneOf(rapid.IntRange(0, 40), rapid.IntRange(0, MaxCPUs-1)))
	sorted := func(list []int) []int { return slices.Compact(slices.Sorted(slices.Values(list))) }
	rapid.Check(t, func(t *rapid.T) {
		listA, listB := sorted(numbers.Draw(t, "a")), sorted(numbers.Draw(t, "b"))
		a, b := NewCPUSet(listA...), NewCPUSet(listB...)
		both := slices.DeleteFunc(slices.Clone(listA), func(cpu int) bool { return !slices.Contains(listB, cpu) })
		for what, ok := range map[string]bool{
			"List":      slices.Equal(a.List(), listA) && a.Len() == len(listA),
			"First":     a.IsEmpty() && a.First() == -1 || a.First() == listA[0],
			"String":    cpus(a.String()) == a,
			"Union":     a.Union(b) == NewCPUSet(slices.Concat(listA, listB)...),
			"Intersect": a.Intersect(b) == NewCPUSet(both...),
			"SubsetOf":  a.SubsetOf(b) == (len(both) == len(listA)),
			"Contains":  a.Contains(7) == slices.Contains(listA, 7),
			"Equal":     a.Equal(b) == slices.Equal(listA, listB),
		} {
			if !ok {
				t.Errorf("%s is wrong for %s and %s", what, a, b)
			}
		}
	})
}
