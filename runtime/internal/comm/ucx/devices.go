//go:build cgo && linux

package ucx

/*
#include <stdlib.h>
#include "library.h"
*/
import "C"

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unsafe"
)

// devicesOf returns UCX's names for the parts of a NIC that can carry traffic. If
// there are none, or the NIC is known only by its PCI address, UCX must choose.
func devicesOf(sysfs, nic string, hasAddress func(name string) bool) string {
	if nic == "" {
		return ""
	}
	var names []string
	adapter := filepath.Join(sysfs, "class/infiniband", nic)
	interfaces, _ := os.ReadDir(filepath.Join(adapter, "device/net"))
	anyHasAddress := slices.ContainsFunc(interfaces, func(entry os.DirEntry) bool { return hasAddress(entry.Name()) })
	ports, _ := os.ReadDir(filepath.Join(adapter, "ports"))
	for _, port := range ports {
		says := func(file, word string) bool {
			text, _ := os.ReadFile(filepath.Join(adapter, "ports", port.Name(), file))
			return strings.Contains(string(text), word)
		}
		// RoCE takes its address from the Ethernet interface.
		if says("state", "ACTIVE") && (anyHasAddress || !says("link_layer", "Ethernet")) {
			names = append(names, nic+":"+port.Name())
		}
	}
	if hasAddress(nic) {
		names = append(names, nic)
	}
	return strings.Join(names, ",")
}

// hasAddress reports whether a network interface is running, with an address that
// is good beyond its own link. It asks C, to keep package net out of programs.
func hasAddress(name string) bool {
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	return C.gl_has_address(text) != 0
}

// resource matches a transport in ucp_context_print_info, the only list of them
// that every release has.
var resource = regexp.MustCompile(`(?m)^#\s+resource .* (\w+)/\S+\s*$`)

// waking matches the transports that raise an event when a message comes, or that
// carry none between nodes. EFA's srd, for one, does not, but UCX still uses it.
var waking = regexp.MustCompile(`^(tcp|self|posix|sysv|xpmem|cma|knem|(rc|dc|ud)_(verbs|mlx5)|(cuda|rocm|gdr|ze)_\w+)$`)

// mustBePolled reports whether a context has a transport that would not wake a sleeper.
func mustBePolled(contextInfo string) bool {
	return slices.ContainsFunc(resource.FindAllStringSubmatch(contextInfo, -1), func(found []string) bool { return !waking.MatchString(found[1]) })
}
