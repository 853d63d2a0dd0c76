#!/usr/bin/env bash
# Runs MPI and ML programs that are too large or slow for CI. It needs root, and
# what .ci/run installs. Further arguments go to `go test`.
set -euo pipefail
cd "$(dirname "$0")/.."
. compat/conda.bash

DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends gromacs hpcc python3-mpi4py >/dev/null
conda_packages impi impi_rt=2021.17.0
conda_packages mvapich mvapich=4.1
conda_packages openmpi40 openmpi=4.0.5
conda_packages openmpi50 openmpi=5.0.0
conda_packages pmix6 libpmix=6.1
conda_packages ml python=3.12 pytorch-cpu=2.10 lightning=2.6 accelerate=1.13 jax=0.10 'jaxlib=*=cpu*'

PATH=$PATH:/usr/sbin GOLAUNCH_TEST_ALL=1 go test -count=1 -timeout 30m -tags compat -run TestCompatPrograms "$@" ./internal/e2e
