//go:build cgo && linux

// Package toolkit finds the CUDA toolkit's libraries at run time, so that
// building needs none of them.
package toolkit

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdlib.h>
*/
import "C"

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unsafe"
)

// Open returns the dlopen handle of the first of the names that loads, by the
// loader's own search and then from the toolkit's folder.
func Open(names ...string) (unsafe.Pointer, error) {
	folder := filepath.Join(cmp.Or(os.Getenv("CUDA_HOME"), "/usr/local/cuda"), "lib64")
	for _, prefix := range []string{"", folder} {
		for _, name := range names {
			path := C.CString(filepath.Join(prefix, name))
			library := C.dlopen(path, C.RTLD_LAZY)
			C.free(unsafe.Pointer(path))
			if library != nil {
				return library, nil
			}
		}
	}
	return nil, fmt.Errorf("none of %s loads from the library path or %s: set CUDA_HOME or LD_LIBRARY_PATH",
		strings.Join(names, ", "), folder)
}
