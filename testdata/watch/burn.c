// burn THREADS SECONDS MEGABYTES touches that much memory, and then has each
// thread use that much CPU time.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double seconds;
char *memory;

static void *spin(void *unused) {
    struct timespec used;
    do {
        for (volatile int i = 0; i < 100000; i++) continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    } while (used.tv_sec + used.tv_nsec / 1e9 < seconds);
    return unused;
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    int count = atoi(argv[1]);
    size_t size = (size_t)atoi(argv[3]) << 20;
    seconds = atof(argv[2]);
    memory = memset(malloc(size + 1), 1, size);
    pthread_t threads[count];
    for (int i = 1; i < count; i++) pthread_create(&threads[i], NULL, spin, NULL);
    spin(NULL);
    for (int i = 1; i < count; i++) pthread_join(threads[i], NULL);
    return 0;
}
