//go:build cgo && linux

package trace

/*
#cgo noescape nvtx_start
#cgo nocallback nvtx_start
#include <dlfcn.h>
#include <stdint.h>

// nvtxEventAttributes_t
typedef struct {
	uint16_t version, size;
	uint32_t category;
	int32_t color_type;
	uint32_t color;
	int32_t payload_type, reserved;
	uint64_t payload;
	int32_t message_type;
	const char *message;
} attributes;

// Unlike push and pop, start and end do not care which thread calls them.
static uint64_t (*range_start)(const attributes *);
static void (*range_end)(uint64_t);

static int nvtx_resolve(void *library) {
	range_start = dlsym(library, "nvtxRangeStartEx");
	range_end = dlsym(library, "nvtxRangeEnd");
	return range_start && range_end;
}

static uint64_t nvtx_start(const char *name, uint32_t color) {
	enum { ARGB = 1, ASCII = 1 };
	attributes a = {.version = 2, .size = sizeof a, .color_type = ARGB, .color = color, .message_type = ASCII, .message = name};
	return range_start(&a);
}

static void nvtx_end(uint64_t id) { range_end(id); }
*/
import "C"

import (
	"log"
	"os"
	"unsafe"

	"github.com/golaunch/golaunch/runtime/internal/toolkit"
)

// envNVTXTool is how a profiler attaches to NVTX. Without it the library
// discards every call, so it is not even loaded.
const envNVTXTool = "NVTX_INJECTION64_PATH"

func openNVTX() bool {
	if os.Getenv(envNVTXTool) == "" {
		return false
	}
	library, err := toolkit.Open("libnvtx3interop.so.1", "libnvToolsExt.so.1")
	if err != nil {
		log.Printf("trace: the profiler will see no ranges: %v", err)
		return false
	}
	return C.nvtx_resolve(library) != 0
}

func startNVTX(name string, color uint32) uint64 {
	text := append(append(make([]byte, 0, 128), name...), 0)
	return uint64(C.nvtx_start((*C.char)(unsafe.Pointer(&text[0])), C.uint32_t(color)))
}

func endNVTX(id uint64) { C.nvtx_end(C.uint64_t(id)) }
