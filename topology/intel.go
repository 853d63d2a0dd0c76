package topology

import (
	"slices"
	"strconv"
	"strings"
)

const (
	zeMask       = "ZE_AFFINITY_MASK"
	zeHierarchy  = "ZE_FLAT_DEVICE_HIERARCHY"
	zePCIOrder   = "ZE_ENABLE_PCI_ID_DEVICE_ORDER"
	syclSelector = "ONEAPI_DEVICE_SELECTOR"
)

func isIntelGraphics(gpu GPU) bool {
	return gpu.Vendor == Intel && strings.HasPrefix(gpu.PCI, "0000:00:02.")
}

// setAsideIntelGraphics takes a processor's built-in graphics out of the GPUs and their numbers.
func (n *Node) setAsideIntelGraphics() {
	if !slices.ContainsFunc(n.GPUs, isIntelGraphics) {
		return
	}
	n.GPUs = slices.DeleteFunc(n.GPUs, isIntelGraphics)
	index := 0
	for i, gpu := range n.GPUs {
		if gpu.Vendor == Intel {
			n.GPUs[i].Index, n.IntelGraphics = index, true
			index++
		}
	}
}

// nameIntelTiles fills in Composite where it is empty. The GPUs are in PCI order,
// and those with one address are the tiles of a card.
func nameIntelTiles(gpus []GPU) {
	card, tile := -1, 0
	for i, gpu := range gpus {
		if gpu.Vendor != Intel {
			continue
		}
		if tile++; i == 0 || gpus[i-1].PCI != gpu.PCI {
			card, tile = card+1, 0
		}
		name := strconv.Itoa(card)
		if tile > 0 || i+1 < len(gpus) && gpus[i+1].PCI == gpu.PCI {
			name += "." + strconv.Itoa(tile)
		}
		if gpu.Composite == "" {
			gpus[i].Composite = name
		}
	}
}

// intelGPUs returns the tiles of the cards whose render device this process may use.
func (root machineRoot) intelGPUs(onBus []GPU) []GPU {
	var cards []GPU
	for _, gpu := range onBus {
		if gpu.Vendor != Intel {
			continue
		}
		if minors := root.numbered(pciFolder+gpu.PCI+"/drm", "renderD"); len(minors) > 0 && root.mayUse("/dev/dri/renderD"+strconv.Itoa(minors[0])) {
			cards = append(cards, gpu)
		}
	}
	tiles := root.splitIntelCards(cards)
	numberGPUs(tiles)
	return tiles
}

// splitIntelCards lists each Intel card once for each of its tiles.
func (root machineRoot) splitIntelCards(gpus []GPU) (split []GPU) {
	for _, gpu := range gpus {
		tiles := 1
		if folder := pciFolder + gpu.PCI; gpu.Vendor == Intel {
			tiles = max(tiles, len(root.numbered(folder, "tile"))) // the xe driver
			for _, card := range root.numbered(folder+"/drm", "card") {
				tiles = max(tiles, len(root.numbered(folder+"/drm/card"+strconv.Itoa(card)+"/gt", "gt"))) // i915
			}
		}
		split = append(split, slices.Repeat([]GPU{gpu}, tiles)...)
	}
	return split
}

// CompositeMasks reports whether an environment's ZE_AFFINITY_MASK counts cards
// and their tiles. Otherwise it counts tiles, as current drivers do by default.
func CompositeMasks(getenv func(string) (string, bool)) bool {
	hierarchy, _ := getenv(zeHierarchy)
	mask, _ := getenv(zeMask)
	return strings.EqualFold(hierarchy, "COMPOSITE") || hierarchy == "" && strings.Contains(mask, ".")
}

// intelName is a device's number, and its tile's or "".
type intelName struct {
	device int
	tile   string
}

func nameOfIntel(gpu listed, composite bool) intelName {
	if !composite {
		return intelName{device: gpu.Index}
	}
	card, tile, _ := strings.Cut(gpu.Composite, ".")
	device, _ := strconv.Atoi(card)
	return intelName{device, tile}
}

// inList reports whether a list has the device as a whole, or this tile of it.
func (n intelName) inList(list string) bool {
	for entry := range strings.SplitSeq(list, ",") {
		device, tile, isTile := strings.Cut(strings.TrimSpace(entry), ".")
		number, err := strconv.Atoi(device)
		if err == nil && number == n.device && (!isTile || tile == "*" || tile == n.tile || tile == "0" && n.tile == "") {
			return true
		}
	}
	return false
}

// visibleIntel applies Level Zero's mask, where an empty one is no limit and a
// bad entry is skipped, and then SYCL's selector.
func visibleIntel(gpus []listed, builtIn bool, getenv lookupEnv) []listed {
	composite := CompositeMasks(getenv)
	if mask, _ := getenv(zeMask); mask != "" && mask != "default" {
		order, _ := getenv(zePCIOrder)
		gpus = slices.DeleteFunc(gpus, func(gpu listed) bool {
			name := nameOfIntel(gpu, composite)
			if builtIn && order == "1" {
				name.device++
			}
			return !name.inList(mask)
		})
	}
	selector, _ := getenv(syclSelector)
	accepted, discarded := numberedDevices(selector)
	var kept []listed
	counted := map[int]int{} // the selector counts the devices that the mask leaves
	for _, gpu := range gpus {
		name := nameOfIntel(gpu, composite)
		if _, seen := counted[name.device]; !seen {
			counted[name.device] = len(counted)
		}
		if name.device = counted[name.device]; (accepted == "" || name.inList(accepted)) && !name.inList(discarded) {
			kept = append(kept, gpu)
		}
	}
	return kept
}

// NumbersIntelGPUs reports whether a ONEAPI_DEVICE_SELECTOR names Level Zero
// devices by number, and so limits what [Node.Visible] returns.
func NumbersIntelGPUs(selector string) bool {
	accepted, discarded := numberedDevices(selector)
	return accepted+discarded != ""
}

// numberedDevices returns the lists in a selector such as "level_zero:0,1;!level_zero:1".
// Its other terms choose a kind of device, not a GPU.
func numberedDevices(selector string) (accepted, discarded string) {
	for term := range strings.SplitSeq(strings.ToLower(selector), ";") {
		term, discards := strings.CutPrefix(strings.TrimSpace(term), "!")
		switch backend, devices, _ := strings.Cut(term, ":"); {
		case backend != "level_zero" && backend != "*", !strings.ContainsAny(devices, "0123456789"):
		case discards:
			discarded += devices + ","
		default:
			accepted += devices + ","
		}
	}
	return accepted, discarded
}
