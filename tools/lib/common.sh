# shellcheck shell=bash disable=SC2034
# Locations and messages that every script in tools/ shares. Source it; do not run it.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

# Downloads live here. Point several work trees at one directory to fetch them once.
CACHE=${KAFKA_SINK_CACHE:-$ROOT/build/cache}
VENV=$CACHE/venv

export PG_CONFIG=${PG_CONFIG:-pg_config}

# The scripts run make themselves, and must not inherit the flags of the make that ran them.
unset MAKEFLAGS MAKELEVEL MFLAGS

say() {
	printf '==> %s\n' "$*" >&2
}

die() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
	exit 1
}

have() {
	command -v "$1" >/dev/null
}

extension_version() {
	sed -n 's/^EXTVERSION = //p' "$ROOT/Makefile"
}

server_major_version() {
	"$PG_CONFIG" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/'
}
