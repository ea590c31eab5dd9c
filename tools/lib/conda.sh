# shellcheck shell=bash
# Servers and libraries from conda-forge. Source it after common.sh, and call choose_home first.

# As root, the tests run the server as nobody, who may be unable to reach the cache.
choose_home() {
	home=$CACHE/matrix
	mkdir -p "$home"
	if ((EUID == 0)) && ! setpriv --reuid=nobody --regid=65534 --clear-groups test -x "$home"; then
		home=$(mktemp -d -t kafka_sink.XXXXXX)
		chmod 755 "$home"
		trap 'rm -rf "$home"' EXIT
	fi
}

# Usage: fetch SPECIFICATION; prints the directory that has it.
fetch() {
	local prefix=$home/${1/=/-}

	if [[ ! -e $prefix/complete ]]; then
		say "Fetching $1 into $prefix"
		rm -rf "$prefix"
		micromamba create --quiet --yes --prefix "$prefix" --override-channels \
			--channel conda-forge "$1" >&2 && touch "$prefix/complete" || return
	fi
	echo "$prefix"
}
