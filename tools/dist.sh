#!/usr/bin/env bash
# Makes the source archive of the latest commit, for PGXN, and prints its path.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"
cd "$ROOT"

[[ -e .git ]] || die "the archive is made from a commit, and this is not a git clone"
git diff --quiet HEAD || say "Uncommitted changes are left out"

name=kafka_sink-$(extension_version)
mkdir -p build/dist
git -c tar.umask=022 archive --prefix="$name/" --output="build/dist/$name.tar.gz" HEAD
echo "$ROOT/build/dist/$name.tar.gz"
