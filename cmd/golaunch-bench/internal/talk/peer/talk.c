// The work of worker.go, in C on MPI. Rank 0 prints "NAME SECONDS" for each
// argument: the median time of one repetition. It follows the other files.

enum { LARGE = 4 << 20 };

static char *outgoing, *incoming;
static MPI_Win window;

static void bounce(int count, int bytes) {
	for (int i = 0; i < count; i += 2) {
		if (rank == 0) MPI_Send(outgoing, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
		MPI_Recv(incoming, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		if (rank == 1) MPI_Send(outgoing, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
	}
}

static void small(int count) { bounce(count, 8); }

static void large(int count) { bounce(count, LARGE); }

static void stream(int count) {
	for (int i = 0; i < count; i++) {
		if (rank == 0) MPI_Send(outgoing, LARGE, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
		else MPI_Recv(incoming, LARGE, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
	bounce(2, 8);
}

static void put(int count) {
	for (int i = 0; i < count && rank == 0; i++) {
		MPI_Put(outgoing, LARGE, MPI_BYTE, 1, 0, LARGE, MPI_BYTE, window);
		MPI_Win_flush(1, window);
	}
}

static void reduce_with(int count, MPI_Op op) {
	for (int i = 0; i < count; i++) {
		double own = i, sum;
		MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, op, MPI_COMM_WORLD);
		if (sum != own * size) MPI_Abort(MPI_COMM_WORLD, 1);
	}
}

static void allreduce(int count) { reduce_with(count, MPI_SUM); }

static void add(void *in, void *inout, int *length, MPI_Datatype *type) { *(double *)inout += *(double *)in; }

static void fold(int count) {
	MPI_Op in_order;
	MPI_Op_create(add, 0, &in_order);
	reduce_with(count, in_order);
	MPI_Op_free(&in_order);
}

int main(int argc, char **argv) {
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	outgoing = memset(malloc(LARGE), 1, LARGE);
	incoming = memset(malloc(LARGE), 1, LARGE);
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "small")) measure(argv[i], small, 1000);
		if (!strcmp(argv[i], "large")) measure(argv[i], large, 8);
		if (!strcmp(argv[i], "stream")) measure(argv[i], stream, 8);
		if (!strcmp(argv[i], "allreduce")) measure(argv[i], allreduce, 1000);
		if (!strcmp(argv[i], "fold")) measure(argv[i], fold, 1000);
		if (!strcmp(argv[i], "scatter") || !strcmp(argv[i], "mailbox")) measure_updates(argv[i]);
		if (!strcmp(argv[i], "add")) measure(argv[i], add_atomically, UPDATES);
		if (!strcmp(argv[i], "halo")) measure_halo(argv[i], 128, 20);
		if (!strcmp(argv[i], "smallhalo")) measure_halo(argv[i], 32, 100);
		if (!strcmp(argv[i], "put")) {
			void *memory;
			MPI_Win_allocate(LARGE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
			MPI_Win_lock_all(0, window);
			measure(argv[i], put, 8);
			MPI_Win_unlock_all(window);
			MPI_Win_free(&window);
		}
	}
	return MPI_Finalize();
}
