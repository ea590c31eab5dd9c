#!/usr/bin/env bash
# Makes a private PostgreSQL installation with the extension in it, and prints its bin directory.
#
# Usage: [PG_CONFIG=...] [COPT=...] tools/stage.sh DIRECTORY
#
# The server finds its libraries and shared files relative to its own executable, so a copy of the
# programs beside links to the rest is a whole installation. The original is only read.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"

(($# == 1)) || die "usage: tools/stage.sh DIRECTORY"

# The server may run as another user.
umask 022
mkdir -p "$1"
stage=$(realpath "$1")
[[ $stage != / ]] || die "the directory must not be /"
bindir=$("$PG_CONFIG" --bindir)

# Copies, because the server resolves a link to its executable before it looks around.
copy_programs() {
	mkdir -p "$stage$bindir"
	cp --dereference --remove-destination --target-directory="$stage$bindir" \
		"$bindir"/{postgres,initdb,psql,pgbench} "$bindir"/pg_*
}

# Leaves out any installed version of the extension.
link_tree() {
	mkdir -p "$stage$1"
	cp --recursive --symbolic-link --remove-destination --no-preserve=mode "$1/." "$stage$1"
	find "$stage$1" -name 'kafka_sink*' -prune -exec rm -rf {} +
}

copy_programs
link_tree "$("$PG_CONFIG" --pkglibdir)"
link_tree "$("$PG_CONFIG" --sharedir)"
"$ROOT/tools/build.sh" --silent install DESTDIR="$stage" >&2
echo "$stage$bindir"
