// A driver with two GPUs that can do nothing but be listed. cuInit returns
// FAKE_INIT, and a context cannot be opened. FAKE_MPS says whether it runs under
// MPS; unset, the driver is too old to tell.
#include <stdio.h>
#include <stdlib.h>

int cuInit(unsigned flags) {
	const char *queues = getenv("CUDA_DEVICE_MAX_CONNECTIONS"), *code = getenv("FAKE_INIT");
	const char *copy_queues = getenv("CUDA_DEVICE_MAX_COPY_CONNECTIONS");
	dprintf(1, "cuInit saw [%s/%s] ", queues ? queues : "", copy_queues ? copy_queues : "");
	return code ? atoi(code) : 0;
}

int cuDeviceGetCount(int *count) { return *count = 2, 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceGetName(char *name, int size, int device) { return snprintf(name, size, "Fake%d", device), 0; }
int cuDeviceGetPCIBusId(char *id, int size, int device) { return snprintf(id, size, "0000:C%d:00.0", device), 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return 2; }

int cuDeviceGetAttribute(int *value, int attribute, int device) {
	const char *text = attribute == 16 ? "32" : attribute == 133 ? getenv("FAKE_MPS") : NULL;
	return text ? (*value = atoi(text), 0) : 1;
}
