#!/bin/bash
# Times a sweep of small PyTorch trainings as a farm, through 8 shares of one NVIDIA
# GPU, beside running them in turn. It needs no Go there: give it a folder that
# `make build` has filled. It sets no time limit, so it ends no client that has work
# in flight.
#
#   testdata/gpu/tasks.sh bin 64 mps time turn
set -u
bin=$(realpath "$1") count=$2 fit=$(dirname "$0")/fit.py work=$(mktemp -d) failed=0
shift 2
trap 'rm -r "$work"' EXIT
mkdir "$work/tmp"
seq "$count" >"$work/seeds"

# timed takes a name and a command, whose sorted output it keeps in the file "losses".
timed() {
	local start=$EPOCHREALTIME
	"${@:2}" >"$work/output" || failed=1
	awk "BEGIN { printf \"$count trainings, $1: %.1f s\n\", $EPOCHREALTIME - $start }"
	sort -n "$work/output" >"$work/losses"
}

farm() { TMPDIR=$work/tmp "$bin/golaunch" -q -nl 8 --gpu-share "$1" --tasks "$work/seeds" --task-log "$work/$1.jsonl" python3 "$fit"; }

expect() {
	if [ "$2" != "$3" ]; then
		failed=1
		printf '%s:\n  want %s\n  got  %s\n' "$1" "$2" "$3"
	fi
}

python3 "$fit" 0 >/dev/null || exit # so that nobody pays for reading PyTorch from the disk
for way in "$@"; do
	if [ "$way" = turn ]; then
		timed "in turn" xargs -a "$work/seeds" -n1 python3 "$fit"
	else
		timed "--gpu-share $way" farm "$way"
		expect "successes in the log" "$count" "$(grep -c '"exit_code":0,' "$work/$way.jsonl")"
		expect "left behind" "" "$(pgrep -af 'nvidia-cuda-[m]ps'; pgrep -a golaunch; ls -A "$work/tmp")"
	fi
	expect "$way: each seed once" "" "$(cut -d' ' -f1 "$work/losses" | diff - "$work/seeds")"
	[ -e "$work/first" ] || cp "$work/losses" "$work/first"
	expect "$way: the same losses as $1" "" "$(diff "$work/first" "$work/losses")"
done
[ $failed = 0 ] && echo "all checks passed"
