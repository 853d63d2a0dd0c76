#!/usr/bin/env bash
# Repeats the runtime's conformance suite between nodes on conda-forge's UCX, which is newer than Debian's.
# Further arguments go to `go test`.
set -euo pipefail
cd "$(dirname "$0")/.."
. compat/conda.bash

conda_packages ucx ucx=1.22
export GOLAUNCH_TEST_UCX=${XDG_CACHE_HOME:-$HOME/.cache}/golaunch-ci/ucx/lib
test -e "$GOLAUNCH_TEST_UCX/libucp.so.0"
GOLAUNCH_TEST_ALL=1 PATH=$PATH:/usr/sbin:/sbin go test -count=1 -run 'TestTalkOverUCX' "$@" ./internal/e2e
