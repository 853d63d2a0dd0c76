// The little of UCX that the network needs. Statuses are UCX's: 0 is success.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { GL_UCX_IN_PROGRESS = 1, GL_UCX_BUSY = -15 };

// Addresses on the paths of every message are integers, which cgo does not check.

// Short messages wait here until UCX returns, which is quicker than calling Go for each.
enum { GL_UCX_SLOTS = 16, GL_UCX_SLOT_BYTES = 504 };
typedef struct {
	uintptr_t network;
	unsigned count;
	struct {
		size_t length;
		char bytes[GL_UCX_SLOT_BYTES];
	} slots[GL_UCX_SLOTS];
} gl_ucx_tray;

typedef struct {
	gl_ucx_tray *tray;
	void *context, *worker;
	void *address;
	size_t address_length;
	int descriptor;
} gl_ucx;

// gl_ucx_load returns NULL, or what is wrong.
const char *gl_ucx_load(void);
// gl_ucx_path returns the file of the library that was loaded.
const char *gl_ucx_path(void);
const char *gl_ucx_status_text(int status);

int gl_ucx_open(gl_ucx *u, uintptr_t network);
// gl_ucx_describe returns text that the caller frees, or NULL.
char *gl_ucx_describe(gl_ucx *u);
void gl_ucx_close(gl_ucx *u);
// gl_ucx_progress tries until something gets done, at most that often.
unsigned gl_ucx_progress(uintptr_t worker, unsigned tries);
int gl_ucx_arm(gl_ucx *u);

int gl_has_address(const char *interface);

typedef struct {
	uintptr_t endpoint;
	uintptr_t request; // the send or flush in progress, if any
} gl_ucx_link;

int gl_ucx_connect(gl_ucx *u, gl_ucx_link *l, uintptr_t link, const void *address);
void gl_ucx_disconnect(gl_ucx *u, gl_ucx_link *l);
// After GL_UCX_IN_PROGRESS, header and payload must stay until gl_ucx_finish
// returns something else.
int gl_ucx_send(gl_ucx_link *l, uintptr_t header, size_t header_length, uintptr_t payload, size_t payload_length);
// gl_ucx_swap is a send without a header, and then gl_ucx_progress.
int gl_ucx_swap(uintptr_t worker, unsigned tries, gl_ucx_link *l, uintptr_t payload, size_t payload_length);
// gl_ucx_flush is done once all that was sent no longer depends on this process.
int gl_ucx_flush(gl_ucx_link *l);
int gl_ucx_finish(gl_ucx_link *l);
