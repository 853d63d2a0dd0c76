package pmi

import (
	"fmt"
	"hash/fnv"
)

// MPICHSegments returns the files of shared memory that MPICH 5 keeps on a node
// until MPI_Finalize. PMI has no way to register them, but their names follow
// from the job's.
func MPICHSegments(jobName string, node int) []string {
	hash := fnv.New32a()
	hash.Write([]byte(jobName))
	return []string{
		fmt.Sprintf("/dev/shm/mpich_shm_%x_%d", hash.Sum32(), node),
		fmt.Sprintf("/dev/shm/mpich_vci_%x_%d", hash.Sum32(), node),
	}
}
