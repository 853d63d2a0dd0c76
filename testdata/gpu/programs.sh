#!/bin/bash
# Runs mpi4py, Lightning, accelerate and JAX on a machine that has them and one
# NVIDIA GPU. It needs no Go there: give it a folder that `make build` has filled.
#
#   testdata/gpu/programs.sh bin
set -u
bin=$(realpath "$1") data=$(realpath "$(dirname "$0")/..") passed=0 failed=0
export TPU_SKIP_MDS_QUERY=1 # JAX must not ask a cloud's metadata service who it is
export OMPI_MCA_btl_tcp_if_include=lo UCX_NET_DEVICES=lo NCCL_SOCKET_IFNAME=lo GLOO_SOCKET_IFNAME=lo

# expect LINES ARGUMENT... compares what the ranks print, in order of rank.
expect() {
	local want=$1 output
	shift
	if output=$(timeout 120 "$bin/golaunch" -q "$@" 2>&1) && [ "$(grep -o 'rank [0-9]*: .*' <<<"$output" | sort | paste -sd '|')" = "$want" ]; then
		passed=$((passed + 1))
	else
		failed=$((failed + 1))
		printf '%s:\n  want %s\n%s\n' "$*" "$want" "$output"
	fi
}

expect "rank 0: sum 3, 2 on this node|rank 1: sum 3, 2 on this node" -nl 2 python3 "$data/mpi/job.py"
# NCCL takes one process for each GPU, so two of them train on the CPU.
on_two="rank 0: [1, 2] on cpu|rank 1: [1, 2] on cpu"
for script in with_lightning.py with_accelerate.py; do
	expect "rank 0: [1] on cuda" --torch -nl 1xgpu "$data/training/$script"
	expect "$on_two" --torch -nl 2 --gpus-per-locale 0 "$data/training/$script"
done
expect "rank 0: [1] on gpu" --jax -nl 1xgpu "$data/training/with_jax.py"
expect "$on_two" --jax -nl 2 --gpus-per-locale 0 --env JAX_PLATFORMS=cpu "$data/training/with_jax.py"

echo "$passed passed, $failed failed"
[ "$failed" = 0 ]
