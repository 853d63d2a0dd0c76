// A driver whose cuInit takes 20 ms and admits one process at a time.
//
// FAKE_LOCK names a file, whose length counts the calls so far. The call
// numbered FAKE_FAIL returns an error, FAKE_DIE is killed and FAKE_HANG never
// returns. FAKE_DIE_LOADING kills the process with that number before it is
// ready. With -DINIT_ONLY there is only cuInit.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

static int take_turn(const char *suffix, int microseconds) {
	char path[4096];
	snprintf(path, sizeof path, "%s%s", getenv("FAKE_LOCK"), suffix);
	int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
	if (flock(fd, LOCK_EX) || write(fd, "x", 1) != 1) abort();
	int turn = lseek(fd, 0, SEEK_CUR);
	usleep(microseconds);
	close(fd);
	return turn;
}

static int chosen(const char *variable, int turn) { return getenv(variable) && atoi(getenv(variable)) == turn; }

__attribute__((constructor)) static void loaded(void) {
	if (chosen("FAKE_DIE_LOADING", take_turn(".loads", 0))) raise(SIGKILL);
}

int cuInit(unsigned flags) {
	int turn = take_turn("", 20000);
	if (chosen("FAKE_DIE", turn)) raise(SIGKILL);
	while (chosen("FAKE_HANG", turn)) pause();
	return chosen("FAKE_FAIL", turn) ? 999 : 0;
}

#ifndef INIT_ONLY
// The GPU has room for four contexts.
static size_t contexts;

int cuDeviceGet(int *device, int ordinal) { return *device = 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return contexts++, 0; }
int cuCtxCreate_v2(void **context, unsigned flags, int device) { return contexts++, 0; }
int cuCtxSetCurrent(void *context) { return 0; }
int cuStreamCreate(void **stream, unsigned flags) { return take_turn(".streams", 0), 0; }

int cuMemGetInfo_v2(size_t *free, size_t *total) {
	*total = 1000 << 20;
	*free = (900 - 200 * contexts) << 20;
	return 0;
}
#endif
