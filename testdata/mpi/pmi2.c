/* Uses Slurm's PMI-2 client library as an MPI library or Chapel's ofi layer
   would, and prints what each rank learnt. Given "abort", the last one aborts. */
#include <slurm/pmi2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call) if ((call) != PMI2_SUCCESS) { fprintf(stderr, "failed: %s\n", #call); return 9; }

int main(int argc, char **argv) {
	int spawned, size, rank, part, length, found, place, places;
	char job[256], key[PMI2_MAX_KEYLEN], value[PMI2_MAX_VALLEN];
	char next[PMI2_MAX_VALLEN], map[PMI2_MAX_VALLEN], leader[PMI2_MAX_VALLEN], left[32], right[32];
	CHECK(PMI2_Init(&spawned, &size, &rank, &part));
	if (argc > 1 && !strcmp(argv[1], "abort") && rank == size - 1)
		PMI2_Abort(17, "out of cheese");
	CHECK(PMI2_Job_GetId(job, sizeof job));

	sprintf(key, "card-%d", rank);
	sprintf(value, "a=%d; b;", rank);
	CHECK(PMI2_KVS_Put(key, value));
	CHECK(PMI2_KVS_Fence());
	sprintf(key, "card-%d", (rank + 1) % size);
	CHECK(PMI2_KVS_Get(job, PMI2_ID_NULL, key, next, sizeof next, &length));
	CHECK(PMI2_Info_GetJobAttr("PMI_process_mapping", map, sizeof map, &found));

	sprintf(value, "%d", rank);
	if (!atoi(getenv("GOLAUNCH_LOCAL_ID")))
		CHECK(PMI2_Info_PutNodeAttr("leader", value));
	CHECK(PMI2_Info_GetNodeAttr("leader", leader, sizeof leader, &found, 1));
	CHECK(PMIX_Ring(value, &place, &places, left, right, sizeof left));
	printf("rank %d of %d: next '%s', leader %s, between %s and %s, %s\n", rank, size, next, leader, left, right, map);
	return PMI2_Finalize();
}
