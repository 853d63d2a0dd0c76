// An MPI program in which another rank crashes in each of the first two
// attempts, between two reductions.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int attempt = atoi(getenv("GOLAUNCH_ATTEMPT")), rank, size, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Allreduce(&attempt, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (attempt == 0 && rank == 1) raise(SIGKILL);
    if (attempt == 1 && rank == size - 1) MPI_Abort(MPI_COMM_WORLD, 9);
    MPI_Allreduce(&attempt, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("rank %d of %d: the attempts add up to %d\n", rank, size, sum);
    MPI_Finalize();
    return 0;
}
