// An MPI program whose rank 5 waits for a message that nobody sends, while the
// others wait for it in a barrier.
#include <mpi.h>
#include <stdio.h>

void exchange_halo(void) {
    int halo;
    MPI_Recv(&halo, 1, MPI_INT, 4, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

void time_step(int rank) {
    if (rank == 5) exchange_halo();
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    printf("rank %d starts\n", rank);
    fflush(stdout);
    time_step(rank);
    MPI_Finalize();
    return 0;
}
