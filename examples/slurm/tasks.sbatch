#!/bin/sh
# One locale for each task of the allocation.
#
#   sbatch examples/slurm/tasks.sbatch bin/hello
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --time=5

exec golaunch --label "$@"
