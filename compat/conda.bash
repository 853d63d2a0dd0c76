# Sourced by .ci/run and by the scripts here.

# conda_packages NAME PACKAGE... installs packages from conda-forge, once, where the tests look for NAME.
conda_packages() {
	local dir=${XDG_CACHE_HOME:-$HOME/.cache}/golaunch-ci/$1
	shift
	[ "$(cat "$dir/.installed" 2>/dev/null)" != "$*" ] || return 0
	command -v micromamba >/dev/null || { echo "micromamba is not on PATH, and is needed to install $*" >&2; return 1; }
	rm -rf "$dir"
	micromamba create --quiet --yes --prefix "$dir" --override-channels --channel conda-forge "$@" >/dev/null
	echo "$*" >"$dir/.installed"
}
