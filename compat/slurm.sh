#!/usr/bin/env bash
# Runs the Slurm tests on newer releases than CI's: those of Debian's trixie
# (24.11) and forky (26.05). They are unpacked into a cache, not installed.
# Further arguments go to `go test`.
set -euo pipefail
cd "$(dirname "$0")/.."
cache=${XDG_CACHE_HOME:-$HOME/.cache}/golaunch-ci

# unpack SUITE DIR fetches Slurm, all that it needs, and the tools of the test cluster.
unpack() {
	local suite=$1 root=$2 state mirror
	state=$(mktemp -d)
	mkdir -p "$state"/{lists/partial,archives/partial,parts} "$root.new"
	touch "$state/status"
	# shellcheck disable=SC2016 # apt expands it
	mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 '/debian/$')
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$state/sources.list"
	local apt=(
		apt-get -qq -o "Dir::State::Lists=$state/lists" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
		-o "Dir::Cache::Archives=$state/archives" -o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/parts"
		-o APT::Sandbox::User=root
	)
	"${apt[@]}" update
	"${apt[@]}" install -y --download-only --no-install-recommends slurmd slurmctld slurm-client munge libpmi2-0-dev \
		bash dash coreutils sed grep hostname util-linux mount iproute2 openssh-server openssh-client
	for package in "$state"/archives/*.deb; do dpkg -x "$package" "$root.new"; done
	for program in "$root.new"/usr/{bin,sbin}/*-wlm; do
		[ ! -e "$program" ] || ln -sf "${program##*/}" "${program%-wlm}"
	done
	mv "$root.new" "$root"
	rm -rf "$state"
}

for suite in trixie forky; do
	[ -d "$cache/slurm-$suite" ] || unpack $suite "$cache/slurm-$suite"
	GOLAUNCH_TEST_ALL=1 GOLAUNCH_TEST_USR=$cache/slurm-$suite/usr go test -count=1 -run 'Slurm|Srun' "$@" ./internal/e2e
done
