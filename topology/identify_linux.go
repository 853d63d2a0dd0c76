package topology

import (
	"os"
	"strconv"

	"github.com/jaypipes/ghw"
	"github.com/jaypipes/pcidb"
)

// pciIdentifier returns a function that has ghw identify and name a PCI
// function by its modalias.
//
// ghw gets an empty root so that it does not walk the bus itself: its walk
// makes several times the system calls for each of a server's hundreds of
// functions, and one unreadable file empties its whole list.
func pciIdentifier(names *pcidb.PCIDB) func(modalias string) (id pciID, model string, known bool) {
	info, err := ghw.PCI(ghw.WithPCIDB(names)(ghwContext(os.DevNull)))
	return func(modalias string) (pciID, string, bool) {
		if err != nil {
			return pciID{}, "", false
		}
		device := info.ParseDevice("", modalias)
		if device == nil {
			return pciID{}, "", false
		}
		id := pciID{hex16(device.Class.ID + device.Subclass.ID), hex16(device.Vendor.ID), hex16(device.Product.ID)}
		if product := names.Products[device.Vendor.ID+device.Product.ID]; product != nil {
			return id, product.Name, true
		}
		return id, "", true
	}
}

func hex16(digits string) uint16 {
	number, _ := strconv.ParseUint(digits, 16, 16)
	return uint16(number)
}
