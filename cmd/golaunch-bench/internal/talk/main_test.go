package talk

import (
	"strings"
	"testing"
)

func TestRowsCompareMedians(t *testing.T) {
	node := setting{name: "node", locales: 2}
	for want, got := range map[string]string{
		"node 2 8 bytes, one way 0.20 µs 0.40 µs 0.5":     row(node, "small", []float64{9e-6, 2e-7, 1e-7}, []float64{4e-7}),
		"node 2 Put of 4 MiB 4.19 GB/s 2.10 GB/s 2":       row(node, "put", []float64{1e-3}, []float64{2e-3}),
		"node 2 Add on the own block 3.00 ns 2.00 ns 1.5": row(node, "add", []float64{3e-9}, []float64{2e-9}),
		"node 2 On, round trip 3.00 µs - -":               row(node, "on", []float64{3e-6}, nil),
	} {
		if strings.Join(strings.Fields(got), " ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestBadFlagsAreRefused(t *testing.T) {
	for _, args := range []string{"--runs 0", "--mpi lam", "--only ring", "--work rest", "--only tcp --work put", "extra"} {
		if code := Main(strings.Fields(args)); code != 2 {
			t.Errorf("%s gives exit code %d", args, code)
		}
	}
}
