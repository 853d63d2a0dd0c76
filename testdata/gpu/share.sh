#!/bin/bash
# Checks and times the sharing of a GPU, on a machine with one NVIDIA GPU, nvcc
# and PyTorch. It needs no Go there: give it a folder that `make build` has filled.
# It ends no client that has work in flight, and kills no daemon.
#
#   testdata/gpu/share.sh bin limits endings kernels start training launch
set -u
bin=$(realpath "$1") here=$(dirname "$0") work=$(mktemp -d) passed=0 failed=0
shift
trap 'rm -r "$work"' EXIT
nvcc -std=c++17 -arch=native -o "$work/tenant" "$here/tenant.cu" || exit
mkdir "$work/tmp"

golaunch() { TMPDIR=$work/tmp timeout 120 "$bin/golaunch" -q "$@"; }
meeting() { mktemp -d -p "$work"; }
median() { sort -n | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'; }
slowest() { sort -n | tail -1; }

milliseconds() {
	local start=$EPOCHREALTIME
	"$@"
	awk "BEGIN { printf \"%.1f\n\", ($EPOCHREALTIME - $start) * 1000 }"
}

expect() {
	if [ "$2" = "$3" ]; then
		passed=$((passed + 1))
	else
		failed=$((failed + 1))
		printf '%s:\n  want %s\n  got  %s\n' "$1" "$2" "$3"
	fi
}

step_limits() {
	local whole quarter
	whole=$(golaunch --gpu-memory 1G "$work/tenant" share "$(meeting)")
	expect "--gpu-memory" cudaErrorMemoryAllocation "${whole##* }"
	whole=$(cut -d' ' -f2 <<<"$whole")
	quarter=$((whole / 4 / 2 * 2)) # they come in pairs
	echo "split on 4: $quarter of $whole multiprocessors expected"
	for ids in uuid index; do
		expect "split, by $ids" "0 $quarter cudaErrorMemoryAllocation 1 $quarter cudaSuccess 2 $quarter cudaSuccess 3 $quarter cudaSuccess" \
			"$(golaunch -nl 4 --gpu-share split --gpu-ids $ids "$work/tenant" share "$(meeting)" | sort | xargs)"
	done
}

# ends_with takes a name, the exit code wanted and the one that came.
ends_with() {
	expect "$1: exit code" "$2" "$3"
	expect "$1: left behind" "" "$(pgrep -af 'nvidia-cuda-[m]ps'; pgrep -a 'golaunch|tenant'; ls -A "$work/tmp")"
	expect "$1: the GPU works" 0 "$("$work/tenant" start; echo $?)"
}

step_endings() {
	local mps=(-nl 4 --gpu-share mps) folder logs=$work/logs
	golaunch "${mps[@]}" "$work/tenant" start
	ends_with "a normal end" 0 $?
	CUDA_MPS_LOG_DIRECTORY=$logs FAILING=2 golaunch "${mps[@]}" "$work/tenant" idle "$(meeting)"
	ends_with "a failed locale" 3 $?
	expect "the others are ended through the daemon" 3 "$(cat "$logs"/* | grep -c 'Cmd:terminate_client')"
	golaunch "${mps[@]}" --time-limit 2 "$work/tenant" idle "$(meeting)" 2>/dev/null
	ends_with "the time limit" 124 $?
	folder=$(meeting)
	TMPDIR=$work/tmp "$bin/golaunch" "${mps[@]}" "$work/tenant" idle "$folder" &
	while [ "$(ls "$folder" | wc -l)" -lt 4 ] && kill -0 $!; do sleep 0.05; done
	kill -TERM $!
	wait $!
	ends_with "TERM" 143 $?
	golaunch "${mps[@]}" --max-restarts 1 sh -c 'FAILING=1 exec "$0" "$([ $GOLAUNCH_ATTEMPT = 0 ] && echo idle || echo start)" "$1"' "$work/tenant" "$(meeting)"
	ends_with "a restart" 0 $?
	local outside=(env -u CUDA_MPS_PIPE_DIRECTORY "$work/tenant")
	golaunch --gpu-share mps "${outside[@]}" idle "$(meeting)"
	ends_with "a locale outside MPS" 125 $?
	expect "a brief one is noticed" 1 "$("$bin/golaunch" --gpu-share mps "${outside[@]}" start 2>&1 | grep -c 'without reaching')"
	local innocent='import os, time, torch; torch.ones(1, device="cuda").sum().item(); os.system("nvidia-smi >/dev/null"); os.fork() or (time.sleep(1), os._exit(0)); os.wait()'
	expect "nvidia-smi and a forked child are not outside" "" "$("$bin/golaunch" --gpu-share mps python3 -W ignore -c "$innocent" 2>&1)"
}

step_kernels() {
	for options in "-nl 1" "-nl 1 --gpu-share mps" "-nl 16 --gpu-share mps"; do
		echo "small kernels, $options: $(for _ in 1 2 3; do golaunch $options "$work/tenant" work "$(meeting)" | slowest; done | median) s"
	done
	echo "small kernels, -nl 16 in turn: $(golaunch -nl 16 "$work/tenant" work "$(meeting)" | slowest) s"
}

step_start() {
	for job in "1 true" "1 $work/tenant start" "4 $work/tenant start" "16 $work/tenant start"; do
		for share in time mps; do
			echo "whole job, --gpu-share $share -nl ${job/$work\//}: $(for _ in 1 2 3; do milliseconds golaunch --gpu-share $share -nl $job; done | median) ms"
		done
	done
}

step_training() {
	local widths=(256 512 1024)
	for share in time mps; do
		golaunch -nl 8 --gpu-share $share python3 "$here/train.py" "$(meeting)" "${widths[@]}" >"$work/times"
		for width in "${widths[@]}"; do
			echo "8 trainings of width $width, --gpu-share $share: $(awk "\$1 == $width { print \$2 }" "$work/times" | slowest) s"
		done
	done
}

step_launch() {
	for _ in $(seq 60); do
		milliseconds "$bin/golaunch" -q -nl 8 true >>"$work/visible"
		CUDA_VISIBLE_DEVICES='' milliseconds "$bin/golaunch" -q -nl 8 true >>"$work/hidden"
	done
	echo "a launch of 8: $(median <"$work/visible") ms with the GPU visible, $(median <"$work/hidden") ms with it hidden"
	local placement='echo $GOLAUNCH_LOCALE_ID $GOLAUNCH_CPUS $GOLAUNCH_GPUS $GOLAUNCH_GPU_SHARERS $CUDA_VISIBLE_DEVICES'
	golaunch --show-topology --format json >"$work/by-nvml.json"
	expect "the plan is NVML's" "$(golaunch -nl 8 --topology "$work/by-nvml.json" sh -c "$placement" | sort)" "$(golaunch -nl 8 sh -c "$placement" | sort)"
}

for step in "$@"; do
	"step_$step"
done
echo "$passed passed, $failed failed"
[ "$failed" = 0 ]
