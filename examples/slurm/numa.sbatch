#!/bin/sh
# Whole nodes, with one locale in each NUMA domain and its memory kept there.
#
#   sbatch examples/slurm/numa.sbatch bin/triad
#SBATCH --nodes=2
#SBATCH --exclusive
#SBATCH --time=5

exec golaunch -nl "${SLURM_JOB_NUM_NODES}xnuma" --mem-bind "$@"
