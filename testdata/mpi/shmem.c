/* Each OpenSHMEM process writes its number into the next one's memory. */
#include <shmem.h>
#include <stdio.h>

int main(void) {
	shmem_init();
	int me = shmem_my_pe(), count = shmem_n_pes(), *previous = shmem_malloc(sizeof *previous);
	shmem_int_p(previous, me, (me + 1) % count);
	shmem_barrier_all();
	printf("%d of %d follows %d\n", me, count, *previous);
	fflush(stdout);
	shmem_free(previous);
	shmem_finalize();
	return 0;
}
