#!/usr/bin/env bash
# Fills a directory with the files of the extension image for CloudNativePG.
#
# Usage: [PG_CONFIG=...] tools/image-files.sh DIRECTORY
#
#   lib/              both libraries, and the writer
#   share/extension/  control files and scripts
#   system/           the shared libraries that those need and the server's image lacks
#   licenses/         a folder for each Debian package that any of this comes from, and ours
#
# The C library is the server's, so run this on the Debian release that the server's image has.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"

# Debian's server depends on these, so its image has them and all that they need.
SERVER_LIBRARIES='/lib(c|m|stdc\+\+|ssl|crypto|gssapi_krb5|ldap[-.0-9]*|lz4|zstd|z)\.so'

# Usage: libraries_of FILE...; prints the paths of all that they load, directly or not.
libraries_of() {
	local listing

	listing=$(env --unset=LD_LIBRARY_PATH ldd "$@")
	[[ $listing != *"not found"* ]] || die "a library is missing: $(grep "not found" <<<"$listing")"
	awk '$2 == "=>" { print $3 }' <<<"$listing" | sort --unique
}

# Usage: add_library PATH
add_library() {
	local package

	# dpkg knows a file under /lib or under /usr/lib, though these are one directory.
	package=$(dpkg-query --search "*${1#/usr}") || die "$1 is of no package, so its licence is unknown"
	package=${package%%:*}
	install -D --mode=644 "$1" "$image/system/${1##*/}"
	install -D --mode=644 "/usr/share/doc/$package/copyright" "$image/licenses/$package/copyright"
}

(($# == 1)) || die "usage: tools/image-files.sh DIRECTORY"
"$ROOT/tools/install-deps.sh" image-files
(($(server_major_version) >= 18)) ||
	die "extension images need PostgreSQL 18 or later; set PG_CONFIG to the pg_config of such a server"

umask 022
mkdir -p "$1"
image=$(realpath "$1")
"$ROOT/tools/build.sh" --silent install DESTDIR="$image" pkglibdir=/lib datadir=/share >&2
install -D --mode=644 "$ROOT/LICENSE" "$image/licenses/kafka_sink/copyright"

ours=("$image"/lib/*)
strip --strip-debug "${ours[@]}"
patchelf --remove-rpath "${ours[@]}"
needed=$(libraries_of "${ours[@]}")
mapfile -t of_server < <(grep --extended-regexp "$SERVER_LIBRARIES" <<<"$needed")
present=$(printf '%s\n' "${of_server[@]}" && libraries_of "${of_server[@]}")
grep --invert-match --fixed-strings --line-regexp "$present" <<<"$needed" | while read -r library; do
	add_library "$library"
done

# So the image needs no LD_LIBRARY_PATH, which the whole server would see.  Unlike a RUNPATH, an
# RPATH also holds for what those libraries load, and comes before that of another extension's image.
# shellcheck disable=SC2016
patchelf --force-rpath --set-rpath '$ORIGIN/../system' "${ours[@]}"
