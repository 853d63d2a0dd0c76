// The start of the C program, which is this folder's files one after another.
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BATCHES = 1000 };
static const double measure_for = 0.2;

static int rank, size;

static int by_value(const void *a, const void *b) {
	double x = *(const double *)a, y = *(const double *)b;
	return (x > y) - (x < y);
}

static void measure(const char *name, void (*work)(int), int count) {
	static double times[MOST_BATCHES];
	int batches = 0, again = 1;
	work(2);
	for (double began = MPI_Wtime(); again; MPI_Bcast(&again, 1, MPI_INT, 0, MPI_COMM_WORLD)) {
		MPI_Barrier(MPI_COMM_WORLD);
		double start = MPI_Wtime();
		work(count);
		times[batches++] = (MPI_Wtime() - start) / count;
		again = batches < MOST_BATCHES && MPI_Wtime() - began < measure_for;
	}
	qsort(times, batches, sizeof *times, by_value);
	if (rank == 0) printf("%s %g\n", name, times[batches / 2]);
}
