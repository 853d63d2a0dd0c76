#!/usr/bin/env bash
# Restarts a real PyTorch job, and takes Python stacks with py-spy.
# Further arguments go to `go test`.
set -euo pipefail
cd "$(dirname "$0")/.."
. compat/conda.bash

conda_packages ml python=3.12 pytorch-cpu=2.10 lightning=2.6 accelerate=1.13 jax=0.10 'jaxlib=*=cpu*'
conda_packages py-spy py-spy
GOLAUNCH_TEST_ALL=1 go test -count=1 -tags compat -run 'TestCompatWatch' "$@" ./internal/e2e
