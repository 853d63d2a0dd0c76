//go:build !linux

package topology

import "github.com/jaypipes/pcidb"

// pciIdentifier knows no modalias here, where ghw cannot read one.
func pciIdentifier(*pcidb.PCIDB) func(modalias string) (id pciID, model string, known bool) {
	return func(string) (pciID, string, bool) { return pciID{}, "", false }
}
