//go:build cgo && linux

#define _GNU_SOURCE
#include "driver.h"

#include <dlfcn.h>
#include <string.h>

#define POINTER(name, params, args) static int(*name) params;
GL_PLAIN(POINTER)
GL_BOUND(POINTER)

const char *gl_load(void) {
	if (!dlopen("libcuda.so.1", RTLD_LAZY | RTLD_GLOBAL))
		return strdup(dlerror());
	// The global scope, unlike the library's handle, honours LD_PRELOAD.
#define RESOLVE(name, params, args) name = dlsym(RTLD_DEFAULT, #name);
	GL_PLAIN(RESOLVE)
	GL_BOUND(RESOLVE)
	return NULL;
}

// Other libraries change the thread's context too, so it is asked, not cached.
int gl_bind(handle context) {
	if (!context)
		return GL_CLOSED;
	handle current = 0;
	gl_cuCtxGetCurrent(&current);
	return current == context ? 0 : gl_cuCtxSetCurrent(context);
}

#define DEFINE_PLAIN(name, params, args) \
	int gl_##name params { return name ? name args : GL_MISSING; }
#define DEFINE_BOUND(name, params, args) \
	int gl_##name(handle context, GL_LIST params) { \
		int code = gl_bind(context); \
		return code ? code : name ? name args : GL_MISSING; \
	}
GL_PLAIN(DEFINE_PLAIN)
GL_BOUND(DEFINE_BOUND)

int gl_launch(gl_launch_request *r, uint64_t *words, unsigned count) {
	void *args[GL_MAX_ARGS];
	for (unsigned i = 0; i < count; i++)
		args[i] = &words[i];
	return gl_cuLaunchKernel(r->context, r->function, r->grid[0], r->grid[1], r->grid[2], r->block[0], r->block[1],
	                         r->block[2], r->shared, r->stream, args, NULL);
}

void gl_launch_all(gl_gathered_launch *launches, unsigned count) {
	for (unsigned i = 0; i < count; i++)
		launches[i].code = gl_launch(&launches[i].request, launches[i].words, GL_FEW_ARGS);
}

int gl_load_module(handle context, handle *module, const void *image, char *log, size_t log_size) {
	enum { ERROR_LOG_BUFFER = 5, ERROR_LOG_BUFFER_SIZE_BYTES = 6 };
	int options[] = {ERROR_LOG_BUFFER, ERROR_LOG_BUFFER_SIZE_BYTES};
	handle values[] = {(handle)log, log_size};
	return gl_cuModuleLoadDataEx(context, module, image, 2, options, values);
}
