//go:build cgo && linux

#define _GNU_SOURCE // for dladdr

#include "library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "_cgo_export.h"

// The leading fields of UCX's parameter blocks, from API 1.10. Each block starts
// with a mask of the fields that are set, so later releases read no further.
typedef int8_t status_t;
typedef struct { uint64_t mask, features; } context_params;
typedef struct { uint64_t mask; int thread_mode; } worker_params;
typedef struct {
	uint64_t mask;
	const void *address;
	int error_mode;
	void (*on_error)(void *arg, void *endpoint, status_t status);
	void *error_arg;
} endpoint_params;
typedef struct { uint64_t attributes; } message_params;
typedef struct {
	uint64_t mask;
	unsigned id;
	uint32_t flags;
	status_t (*on_message)(void *arg, const void *header, size_t header_length, void *data, size_t length, const message_params *params);
	void *arg;
} handler_params;
typedef struct {
	uint32_t mask, flags;
	void *unused[15];
} request_params;

enum {
	API_MAJOR = 1, API_MINOR = 10,
	FEATURE_WAKEUP = 1 << 4, FEATURE_ACTIVE_MESSAGES = 1 << 6,
	THREAD_MODE_SERIALIZED = 1,
	ERROR_MODE_PEER = 1,
	HANDLER_WHOLE_MESSAGES = 1,
	MESSAGE_IS_RENDEZVOUS = 1 << 17,
	REQUEST_HAS_FLAGS = 1 << 4,
	SEND_EAGER = 1 << 1,
	CLOSE_FORCE = 1,
	NO_MEMORY = -4,
	LAST_ERROR = -100,
	MESSAGE_ID = 0,
};

#define FUNCTIONS(X) \
	X(const char *, ucs_status_string, (status_t)) \
	X(status_t, ucp_config_read, (const char *, const char *, void **)) \
	X(void, ucp_config_release, (void *)) \
	X(status_t, ucp_init_version, (unsigned, unsigned, const context_params *, void *, void **)) \
	X(void, ucp_context_print_info, (void *, FILE *)) \
	X(void, ucp_cleanup, (void *)) \
	X(status_t, ucp_worker_create, (void *, const worker_params *, void **)) \
	X(void, ucp_worker_destroy, (void *)) \
	X(status_t, ucp_worker_get_address, (void *, void **, size_t *)) \
	X(void, ucp_worker_release_address, (void *, void *)) \
	X(status_t, ucp_worker_get_efd, (void *, int *)) \
	X(status_t, ucp_worker_set_am_recv_handler, (void *, const handler_params *)) \
	X(unsigned, ucp_worker_progress, (void *)) \
	X(status_t, ucp_worker_arm, (void *)) \
	X(status_t, ucp_ep_create, (void *, const endpoint_params *, uintptr_t *)) \
	X(uintptr_t, ucp_ep_flush_nbx, (uintptr_t, const request_params *)) \
	X(uintptr_t, ucp_ep_close_nbx, (uintptr_t, const request_params *)) \
	X(uintptr_t, ucp_am_send_nbx, (uintptr_t, unsigned, const void *, size_t, const void *, size_t, const request_params *)) \
	X(status_t, ucp_request_check_status, (uintptr_t)) \
	X(void, ucp_request_free, (uintptr_t))

#define DECLARE(result, name, parameters) static result(*name) parameters;
FUNCTIONS(DECLARE)

const char *gl_ucx_load(void) {
	void *library = dlopen("libucp.so.0", RTLD_LAZY);
	if (!library) return dlerror();
#define LOAD(result, name, parameters) \
	if (!(name = dlsym(library, #name))) return dlerror();
	FUNCTIONS(LOAD)
	return NULL;
}

const char *gl_ucx_path(void) {
	Dl_info found;
	return dladdr((void *)ucs_status_string, &found) ? found.dli_fname : "";
}

const char *gl_ucx_status_text(int status) { return ucs_status_string(status); }

static status_t on_message(void *arg, const void *header, size_t header_length, void *data, size_t length, const message_params *params) {
	gl_ucx_tray *tray = arg;
	// Locales send only eagerly. For a rendezvous, data would not be the payload.
	if (params->attributes & MESSAGE_IS_RENDEZVOUS) return 0;
	if (header_length || length > GL_UCX_SLOT_BYTES || tray->count == GL_UCX_SLOTS) {
		glUCXReceived(tray->network, (void *)header, header_length, data, length);
		return 0;
	}
	tray->slots[tray->count].length = length;
	if (length) memcpy(tray->slots[tray->count].bytes, data, length);
	tray->count++;
	return 0;
}

static void on_error(void *link, void *endpoint, status_t status) { glUCXFailed((uintptr_t)link, status); }

static int open_context(gl_ucx *u) {
	void *config;
	int status = ucp_config_read(NULL, NULL, &config);
	if (status) return status;
	context_params params = {.mask = 1, .features = FEATURE_WAKEUP | FEATURE_ACTIVE_MESSAGES};
	status = ucp_init_version(API_MAJOR, API_MINOR, &params, config, &u->context);
	ucp_config_release(config);
	return status;
}

int gl_ucx_open(gl_ucx *u, uintptr_t network) {
	if (!(u->tray = calloc(1, sizeof *u->tray))) return NO_MEMORY;
	u->tray->network = network;
	worker_params worker = {.mask = 1, .thread_mode = THREAD_MODE_SERIALIZED};
	handler_params handler = {.mask = 15, .id = MESSAGE_ID, .flags = HANDLER_WHOLE_MESSAGES, .on_message = on_message, .arg = u->tray};
	int status = open_context(u);
	if (!status) status = ucp_worker_create(u->context, &worker, &u->worker);
	if (!status) status = ucp_worker_set_am_recv_handler(u->worker, &handler);
	if (!status) status = ucp_worker_get_efd(u->worker, &u->descriptor);
	if (!status) status = ucp_worker_get_address(u->worker, &u->address, &u->address_length);
	return status;
}

char *gl_ucx_describe(gl_ucx *u) {
	char *text = NULL;
	size_t length;
	FILE *stream = open_memstream(&text, &length);
	if (stream) {
		ucp_context_print_info(u->context, stream);
		fclose(stream);
	}
	return text;
}

void gl_ucx_close(gl_ucx *u) {
	if (u->address) ucp_worker_release_address(u->worker, u->address);
	if (u->worker) ucp_worker_destroy(u->worker);
	if (u->context) ucp_cleanup(u->context);
	free(u->tray);
}

unsigned gl_ucx_progress(uintptr_t worker, unsigned tries) {
	unsigned events = 0;
	while (!events && tries--) events = ucp_worker_progress((void *)worker);
	return events;
}

int gl_ucx_arm(gl_ucx *u) { return ucp_worker_arm(u->worker); }

int gl_ucx_connect(gl_ucx *u, gl_ucx_link *l, uintptr_t link, const void *address) {
	endpoint_params params = {.mask = 7, .address = address, .error_mode = ERROR_MODE_PEER, .on_error = on_error, .error_arg = (void *)link};
	return ucp_ep_create(u->worker, &params, &l->endpoint);
}

// outcome reads what a non-blocking call returned: a status, or a request.
static int outcome(gl_ucx_link *l, uintptr_t returned) {
	if ((intptr_t)returned <= 0 && (intptr_t)returned >= LAST_ERROR) return (intptr_t)returned;
	l->request = returned;
	return GL_UCX_IN_PROGRESS;
}

int gl_ucx_send(gl_ucx_link *l, uintptr_t header, size_t header_length, uintptr_t payload, size_t payload_length) {
	static const request_params eager = {.mask = REQUEST_HAS_FLAGS, .flags = SEND_EAGER};
	return outcome(l, ucp_am_send_nbx(l->endpoint, MESSAGE_ID, (void *)header, header_length, (void *)payload, payload_length, &eager));
}

int gl_ucx_swap(uintptr_t worker, unsigned tries, gl_ucx_link *l, uintptr_t payload, size_t payload_length) {
	int status = gl_ucx_send(l, 0, 0, payload, payload_length);
	if (!status) gl_ucx_progress(worker, tries);
	return status;
}

int gl_ucx_flush(gl_ucx_link *l) {
	static const request_params plain;
	return outcome(l, ucp_ep_flush_nbx(l->endpoint, &plain));
}

int gl_ucx_finish(gl_ucx_link *l) {
	int status = ucp_request_check_status(l->request);
	if (status != GL_UCX_IN_PROGRESS) {
		ucp_request_free(l->request);
		l->request = 0;
	}
	return status;
}

void gl_ucx_disconnect(gl_ucx *u, gl_ucx_link *l) {
	static const request_params force = {.mask = REQUEST_HAS_FLAGS, .flags = CLOSE_FORCE};
	if (!l->endpoint) return;
	// A forced close waits for no peer, and cancels the send in progress.
	gl_ucx_link closing = {0};
	outcome(&closing, ucp_ep_close_nbx(l->endpoint, &force));
	while (closing.request && gl_ucx_finish(&closing) == GL_UCX_IN_PROGRESS) ucp_worker_progress(u->worker);
	if (l->request) ucp_request_free(l->request);
	*l = (gl_ucx_link){0};
}
