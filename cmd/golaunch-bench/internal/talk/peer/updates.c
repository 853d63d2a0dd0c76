// The work of updates.go. It follows common.c.

enum { BLOCK = 1 << 22, UPDATES = 1 << 20, BATCH = 1 << 16, COUNTERS = 512 };

typedef struct {
	int64_t index, amount;
} update;

static int64_t *table, *indices, *amounts, made;

// update_in_batches sorts each batch by owner, and swaps the parts all at once.
static void update_in_batches(int count) {
	static update *out, *in;
	if (!out) out = malloc(BATCH * sizeof *out), in = malloc(size * BATCH * sizeof *in);
	int out_counts[size], out_starts[size], in_counts[size], in_starts[size], next[size];
	for (int from = 0; from < count; from += BATCH) {
		int to = from + BATCH < count ? from + BATCH : count, sent = 0, received = 0;
		memset(out_counts, 0, sizeof out_counts);
		for (int k = from; k < to; k++) out_counts[indices[k] / BLOCK] += 2; // in numbers, of which an update has two
		MPI_Alltoall(out_counts, 1, MPI_INT, in_counts, 1, MPI_INT, MPI_COMM_WORLD);
		for (int r = 0; r < size; r++) {
			out_starts[r] = sent, in_starts[r] = received, next[r] = sent / 2;
			sent += out_counts[r], received += in_counts[r];
		}
		for (int k = from; k < to; k++) out[next[indices[k] / BLOCK]++] = (update){indices[k] % BLOCK, amounts[k]};
		MPI_Alltoallv(out, out_counts, out_starts, MPI_INT64_T, in, in_counts, in_starts, MPI_INT64_T, MPI_COMM_WORLD);
		for (int k = 0; k < received / 2; k++) table[in[k].index] += in[k].amount;
	}
	made += count;
	MPI_Barrier(MPI_COMM_WORLD);
}

static void measure_updates(const char *name) {
	table = calloc(BLOCK, sizeof *table), indices = malloc(UPDATES * sizeof *indices), amounts = malloc(UPDATES * sizeof *amounts);
	uint64_t state = rank;
	for (int k = 0; k < UPDATES; k++) {
		state = state * 6364136223846793005u + 1442695040888963407u;
		indices[k] = (state >> 24) % ((uint64_t)BLOCK * size), amounts[k] = 1;
	}
	made = 0;
	update_in_batches(UPDATES); // the first touch of the table's pages is left out
	measure(name, update_in_batches, UPDATES);
	for (int i = 0; i < BLOCK; i++) made -= table[i];
	MPI_Allreduce(MPI_IN_PLACE, &made, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
	if (made) MPI_Abort(MPI_COMM_WORLD, 1);
	free(table), free(indices), free(amounts);
}

// add_atomically is the bare instruction, with no MPI.
static void add_atomically(int count) {
	static int64_t counters[COUNTERS];
	int64_t olds = 0;
	for (int k = 0; k < count; k++) olds += __atomic_fetch_add(&counters[k % COUNTERS], 1, __ATOMIC_SEQ_CST);
	made = olds;
}
