//go:build mpi

// Withmpi takes its identity from the runtime, and talks through MPICH.
package main

/*
#cgo pkg-config: mpich
#include <mpi.h>

static int count_ranks(void) {
	int one = 1, count;
	MPI_Init(0, 0);
	MPI_Allreduce(&one, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	MPI_Finalize();
	return count;
}
*/
import "C"

import (
	"fmt"
	"log"

	"github.com/golaunch/golaunch/runtime"
)

func main() {
	l, err := runtime.Init()
	if err != nil {
		log.Fatal(err)
	}
	ranks := int(C.count_ranks())
	if err := l.Close(); err != nil || ranks != l.NumLocales {
		log.Fatal(ranks, " ranks: ", err)
	}
	fmt.Println("passed")
}
