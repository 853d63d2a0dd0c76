// The part of CUDA's driver API that this package uses. Each function NAME has
// a wrapper gl_NAME. Goroutines move between threads, so a wrapper that needs a
// context takes it first and makes it current within the same C call.
#pragma once
#include <stddef.h>
#include <stdint.h>

typedef uintptr_t handle;
typedef struct {
	unsigned char bytes[64];
} ipc_handle;

enum {
	GL_CLOSED = -1,  // the context is 0
	GL_MISSING = -2, // the driver lacks the function
	GL_MAX_ARGS = 64,
	GL_FEW_ARGS = 8,
};

#define GL_PLAIN(X) \
	X(cuInit, (unsigned flags), (flags)) \
	X(cuGetErrorName, (int code, const char **text), (code, text)) \
	X(cuGetErrorString, (int code, const char **text), (code, text)) \
	X(cuDeviceGetCount, (int *count), (count)) \
	X(cuDeviceGet, (int *dev, int ordinal), (dev, ordinal)) \
	X(cuDeviceGetName, (char *text, int size, int dev), (text, size, dev)) \
	X(cuDeviceGetPCIBusId, (char *text, int size, int dev), (text, size, dev)) \
	X(cuDeviceGetAttribute, (int *value, int attribute, int dev), (value, attribute, dev)) \
	X(cuDevicePrimaryCtxRetain, (handle *context, int dev), (context, dev)) \
	X(cuDevicePrimaryCtxRelease_v2, (int dev), (dev)) \
	X(cuCtxGetCurrent, (handle *context), (context)) \
	X(cuCtxSetCurrent, (handle context), (context))

#define GL_BOUND(X) \
	X(cuCtxGetStreamPriorityRange, (int *least, int *greatest), (least, greatest)) \
	X(cuStreamCreateWithPriority, (handle *stream, unsigned flags, int priority), (stream, flags, priority)) \
	X(cuStreamDestroy_v2, (handle stream), (stream)) \
	X(cuStreamQuery, (handle stream), (stream)) \
	X(cuStreamWaitEvent, (handle stream, handle event, unsigned flags), (stream, event, flags)) \
	X(cuEventCreate, (handle *event, unsigned flags), (event, flags)) \
	X(cuEventDestroy_v2, (handle event), (event)) \
	X(cuEventRecord, (handle event, handle stream), (event, stream)) \
	X(cuEventQuery, (handle event), (event)) \
	X(cuEventElapsedTime, (float *ms, handle start, handle end), (ms, start, end)) \
	X(cuMemAlloc_v2, (handle *address, size_t size), (address, size)) \
	X(cuMemFree_v2, (handle address), (address)) \
	X(cuMemHostAlloc, (void **address, size_t size, unsigned flags), (address, size, flags)) \
	X(cuMemFreeHost, (void *address), (address)) \
	X(cuIpcGetMemHandle, (ipc_handle *exported, handle address), (exported, address)) \
	X(cuIpcOpenMemHandle_v2, (handle *address, ipc_handle exported, unsigned flags), (address, exported, flags)) \
	X(cuIpcCloseMemHandle, (handle address), (address)) \
	X(cuMemcpyAsync, (handle dst, handle src, size_t size, handle stream), (dst, src, size, stream)) \
	X(cuModuleLoadDataEx, (handle *module, const void *image, unsigned n, int *options, handle *values), \
	  (module, image, n, options, values)) \
	X(cuModuleUnload, (handle module), (module)) \
	X(cuModuleGetFunction, (handle *function, handle module, const char *name), (function, module, name)) \
	X(cuFuncGetParamInfo, (handle function, size_t index, size_t *offset, size_t *size), (function, index, offset, size)) \
	X(cuFuncGetAttribute, (int *value, int attribute, handle function), (value, attribute, function)) \
	X(cuFuncSetAttribute, (handle function, int attribute, int value), (function, attribute, value)) \
	X(cuLaunchKernel, \
	  (handle function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, \
	   unsigned shared, handle stream, void **args, void **extra), \
	  (function, gx, gy, gz, bx, by, bz, shared, stream, args, extra)) \
	X(cuStreamBeginCapture_v2, (handle stream, int mode), (stream, mode)) \
	X(cuStreamEndCapture, (handle stream, handle *graph), (stream, graph)) \
	X(cuStreamGetCaptureInfo_v2, (handle stream, int *status, uint64_t *id, handle *graph, handle **nodes, size_t *n), \
	  (stream, status, id, graph, nodes, n)) \
	X(cuStreamUpdateCaptureDependencies, (handle stream, handle *nodes, size_t n, unsigned flags), (stream, nodes, n, flags)) \
	X(cuGraphInstantiateWithFlags, (handle *exec, handle graph, unsigned long long flags), (exec, graph, flags)) \
	X(cuGraphDestroy, (handle graph), (graph)) \
	X(cuGraphLaunch, (handle exec, handle stream), (exec, stream)) \
	X(cuGraphExecDestroy, (handle exec), (exec))

#define GL_LIST(...) __VA_ARGS__
#define GL_DECLARE_PLAIN(name, params, args) int gl_##name params;
#define GL_DECLARE_BOUND(name, params, args) int gl_##name(handle context, GL_LIST params);
GL_PLAIN(GL_DECLARE_PLAIN)
GL_BOUND(GL_DECLARE_BOUND)

typedef struct {
	handle context, function, stream;
	unsigned grid[3], block[3], shared;
} gl_launch_request;

typedef struct {
	gl_launch_request request;
	uint64_t words[GL_FEW_ARGS];
	int code; // the driver's answer
} gl_gathered_launch;

// gl_load returns NULL, or why the driver cannot be loaded.
const char *gl_load(void);
int gl_bind(handle context);
int gl_launch(gl_launch_request *request, uint64_t *words, unsigned count);
void gl_launch_all(gl_gathered_launch *launches, unsigned count);
int gl_load_module(handle context, handle *module, const void *image, char *log, size_t log_size);
