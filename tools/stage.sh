#!/usr/bin/env bash
# Makes a private PostgreSQL installation with the extension in it, and prints its bin directory.
#
# Usage: [PG_CONFIG=...] [COPT=...] tools/stage.sh DIRECTORY [--bare]
#
# --bare leaves the extension out, for a package to bring. KAFKA_SINK_TEST_LAUNCHER is a command,
# such as Valgrind's, under which the installation's servers then run.
#
# The server finds its libraries and shared files relative to its own executable, so a copy of the
# programs beside links to the rest is a whole installation. The original is only read.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"

[[ $# == 1 || ($# == 2 && $2 == --bare) ]] || die "usage: tools/stage.sh DIRECTORY [--bare]"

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
		"$bindir"/{postgres,initdb,psql,pgbench,vacuumdb} "$bindir"/pg_*
}

# Leaves out any installed version of the extension.
link_tree() {
	mkdir -p "$stage$1"
	cp --recursive --symbolic-link --remove-destination --no-preserve=mode "$1/." "$stage$1"
	find "$stage$1" -name 'kafka_sink*' -prune -exec rm -rf {} +
}

is_relocated() {
	[[ $("$stage$bindir/pg_config" --pkglibdir) == "$stage"/* ]]
}

# conda writes its prefix over a long placeholder in each program, which defeats the search for
# relative paths. It also leaves room after each path, so the copies can be given ours the same way.
rewrite_path() {
	OLD=$1 NEW=$stage$1 perl -0777 -pi -e '
		my $room = length($ENV{NEW}) - length($ENV{OLD});
		s/\0\Q$ENV{OLD}\E\0{$room}(?=\0)/\0$ENV{NEW}/g' "$stage$bindir"/{postgres,pg_config}
}

# Only a server starts with -D. What initdb runs, for one, is left alone.
add_launcher() {
	local server=$stage$bindir/postgres

	mv "$server" "$server-itself"
	cat >"$server" <<-EOF
		#!/bin/sh
		[ "\$1" != -D ] || exec $KAFKA_SINK_TEST_LAUNCHER '$server-itself' "\$@"
		exec '$server-itself' "\$@"
	EOF
	chmod 755 "$server"
}

copy_programs
if ! is_relocated; then
	rewrite_path "$("$PG_CONFIG" --pkglibdir)"
	rewrite_path "$("$PG_CONFIG" --sharedir)"
	is_relocated || die "the server in $bindir does not work from another directory"
fi
[[ -z ${KAFKA_SINK_TEST_LAUNCHER:-} ]] || add_launcher
link_tree "$("$PG_CONFIG" --pkglibdir)"
link_tree "$("$PG_CONFIG" --sharedir)"
(($# == 2)) || "$ROOT/tools/build.sh" --silent install DESTDIR="$stage" >&2
echo "$stage$bindir"
