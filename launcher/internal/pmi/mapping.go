package pmi

import (
	"fmt"

	"github.com/golaunch/golaunch/internal/contract"
)

// Mapping returns PMI_process_mapping for the locale count of each node:
// 4, 4 and 2 give (vector,(0,2,4),(2,1,2)). It is empty if too long for a
// value; MPI then compares host names.
func Mapping(counts []int) string {
	mapping := "(vector"
	for first := 0; first < len(counts); {
		run := 1
		for first+run < len(counts) && counts[first+run] == counts[first] {
			run++
		}
		mapping += fmt.Sprintf(",(%d,%d,%d)", first, run, counts[first])
		if len(mapping)+len(")") >= contract.PMIMaxValue {
			return ""
		}
		first += run
	}
	return mapping + ")"
}
