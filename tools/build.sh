#!/usr/bin/env bash
# Runs make on a copy of the sources under build/, one copy for each PG_CONFIG and COPT.
#
# Usage: [PG_CONFIG=...] [COPT=...] tools/build.sh [make arguments]
#
# Objects built for different servers or with different flags therefore never mix, and those of a
# plain "make" in the work tree are left alone.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"

version=$(server_major_version)
libdir=$("$PG_CONFIG" --libdir)
variant=$(echo "$("$PG_CONFIG" --bindir) ${CC:-} ${COPT:-}${RDKAFKA_LIBS:-}" | cksum | cut -d' ' -f1)
tree=$ROOT/build/pg$version-$variant
variables=(PG_CONFIG="$PG_CONFIG" COPT="${COPT:-}")

# A prebuilt server, such as conda's, names the compiler of the machine that built it, and
# includes a header that glibc has dropped.
if [[ -n ${CC:-} ]]; then
	variables+=(CC="$CC")
elif ! have "$("$PG_CONFIG" --cc | cut -d' ' -f1)"; then
	variables+=(CC=tools/lib/older-gcc.sh)
fi
if [[ ! -e /usr/include/xlocale.h ]]; then
	export CPATH=$ROOT/tools/include${CPATH:+:$CPATH}
fi

# Prefer a librdkafka that was installed together with such a server.
if [[ $libdir != /usr/lib* && -e $libdir/librdkafka.so ]]; then
	variables+=(
		RDKAFKA_CFLAGS="${RDKAFKA_CFLAGS:--isystem $("$PG_CONFIG" --includedir)}"
		RDKAFKA_LIBS="${RDKAFKA_LIBS:--L$libdir -Wl,-rpath,$libdir -lrdkafka}"
	)
fi

mkdir -p "$tree"
exec 9>"$tree.lock"
flock 9

# Files are compared by content, so a changed one is always newer than its object.
rsync --recursive --links --executability --checksum --delete \
	--exclude=/.git --exclude-from="$ROOT/.gitignore" "$ROOT/" "$tree/"
make --directory="$tree" --no-print-directory --jobs="$(nproc)" "${variables[@]}" "$@" 9>&-
