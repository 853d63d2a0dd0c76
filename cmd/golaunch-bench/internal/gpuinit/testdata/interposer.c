// A sharing layer: it announces itself on stdout and calls the driver.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int cuInit(unsigned flags) {
	dprintf(1, "interposed\n");
	int (*next)(unsigned) = dlsym(RTLD_NEXT, "cuInit");
	return next(flags);
}
