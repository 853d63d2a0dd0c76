#!/bin/bash
# Takes the runtime's figures for docs/performance.md. Run it from the top of
# the checkout. "build" needs Go and the other steps need a GPU, so the two may
# be different machines that share bin/gpu.
#
#   runtime/measure.sh build
#   runtime/measure.sh conformance gpu cpu examples talk nvtx sweep startup
set -u
bin=bin/gpu
status=0

run() {
	echo "\$ $*"
	timeout 120 "$@" || { echo "exit $?" && status=1; }
}

step_build() {
	export CGO_CFLAGS='-O2 -g -Wno-deprecated-declarations' # as in the Makefile
	CGO_ENABLED=0 go build -ldflags=-s -o $bin/ ./cmd/golaunch &&
		go build -ldflags=-s -o $bin/ ./cmd/golaunch-{nvml,bench} ./examples/{triad,cholesky,heat} ./runtime/internal/firstkernel &&
		go test -c -ldflags=-s -o $bin/ ./runtime/{internal/conformance,scheduler,trace} || status=1
}

bench() { run "$bin/$1.test" -test.run '^$' -test.bench "$2" -test.benchtime "$3" -test.count "${4:-3}"; }

step_conformance() { run $bin/conformance.test -test.v -test.timeout 100s; }

step_gpu() {
	bench conformance EmptyKernel 15x
	bench conformance PriorityLatency 1000x 1
	bench conformance ShortKernel 100x 1
	bench conformance ChainOfKernels 50x
}

step_cpu() {
	bench scheduler Intake 500000x
	bench conformance GetAndRelease 200ms 1
	bench trace RangeOff 200ms 1
	bench trace RangeOn 300ms
}

step_examples() {
	for example in triad cholesky heat; do
		GOLAUNCH_DEVICE=gpu run $bin/$example
		GOLAUNCH_DEVICE=cpu run $bin/$example
	done
}

step_talk() {
	run $bin/golaunch-bench talk --mpi openmpi --only node,many
	run $bin/golaunch-bench buffers
	run $bin/golaunch-bench buffers --gpu-share mps
	GOLAUNCH_DEVICE=gpu run $bin/golaunch -q -nl 4 $bin/heat
}

# The filter lets a kernel through only if ncu sees a range named trsm around it.
step_nvtx() {
	run ncu --clock-control none --nvtx --nvtx-include trsm --launch-count 1 --metrics gpu__time_duration.sum $bin/cholesky -tiles 2
}

step_sweep() {
	run $bin/golaunch-bench init --stage init --procs 1,2,4,8,16,32,64,128,256
	run $bin/golaunch-bench init --stage context --procs 1,2,4,8,16,32,64
}

# A locale that believes it is alone keeps the driver's defaults. Asking for 8
# queues is not the same: that is slower.
step_startup() {
	TIMEFORMAT='whole job: %R s'
	for locales in 1 1 1 3 4 8 32 32 32; do
		time run $bin/golaunch -q -nl $locales env GOLAUNCH_GPU_SHARERS=1 $bin/firstkernel
		time run $bin/golaunch -q -nl $locales env $bin/firstkernel
	done
}

for step in "$@"; do
	"step_$step" || status=1
done
exit $status
