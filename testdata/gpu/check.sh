#!/bin/bash
# Checks the launcher on a machine with one NVIDIA GPU and PyTorch. It needs no
# Go there: give it a folder that `make build` has filled.
#
#   testdata/gpu/check.sh bin
set -u
bin=$(realpath "$1") here=$(dirname "$0") passed=0 failed=0
golaunch() { timeout 120 "$bin/golaunch" "$@"; }

expect() {
	if [ "$2" = "$3" ]; then
		passed=$((passed + 1))
	else
		failed=$((failed + 1))
		printf '%s:\n  want %s\n  got  %s\n' "$1" "$2" "$3"
	fi
}

uuid=$(nvidia-smi --query-gpu=uuid --format=csv,noheader)
cores=$(golaunch --show-topology --format json | grep -c '"socket"')
use_gpu='import torch; print(int(torch.ones(3, device="cuda").sum()))'
allowed='import os; print(*os.sched_getaffinity(0), sep="\n")'

expect "the UUID is shown" 1 "$(golaunch --show-topology --format json | grep -c "$uuid")"
expect "four locales' CPUs are disjoint" "" "$(golaunch -nl 4 python3 -c "$allowed" | sort | uniq -d)"
expect "each has a quarter of the cores" "4 $((cores / 4))" "$(golaunch -nl 4 printenv OMP_NUM_THREADS | uniq -c | xargs)"
expect "all four use the GPU" "3 3 3 3" "$(golaunch -nl 4 python3 -c "$use_gpu" | xargs)"
expect "an empty list gives no GPU" "[][] [][]" "$(CUDA_VISIBLE_DEVICES='' golaunch -nl 2 sh -c 'echo "[$GOLAUNCH_GPUS][$CUDA_VISIBLE_DEVICES]"' | xargs)"
expect "LD_BIND_NOW" "$uuid" "$(LD_BIND_NOW=1 golaunch printenv CUDA_VISIBLE_DEVICES 2>&1)"

alone=$(mktemp -d)
cp "$bin/golaunch" "$alone"
expect "no helper" 3 "$("$alone/golaunch" python3 -c "$use_gpu" 2>"$alone/warnings")"
expect "a launch does not miss the helper" "" "$(cat "$alone/warnings")"
expect "a dry run warns of it once" 1 "$("$alone/golaunch" --dry-run 2>&1 | grep -c golaunch-nvml)"
rm -r "$alone"

expect "gloo on 4" "sum 10 sum 10 sum 10 sum 10" "$(golaunch -q --torch -nl 4 python3 "$here/allreduce.py" gloo | grep ^sum | xargs)"
expect "NCCL on 1" "sum 1" "$(golaunch --torch -nl 1 python3 "$here/allreduce.py" nccl | grep ^sum)"
expect "--wrap under torchrun" "2 $((cores / 2))" "$(torchrun --standalone --nproc-per-node 2 --no-python "$bin/golaunch" -q --wrap env -u OMP_NUM_THREADS nproc | uniq -c | xargs)"

echo "$passed passed, $failed failed"
[ "$failed" = 0 ]
