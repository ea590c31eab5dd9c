#!/usr/bin/env bash
# Builds the Debian package for the server of PG_CONFIG from debian/, and prints its path.
#
# Usage: [PG_CONFIG=...] [DEB_BUILD_OPTIONS=...] tools/deb.sh
#
# dpkg-buildpackage writes in and above the source tree, so it runs on a copy.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"

"$ROOT/tools/install-deps.sh" deb
major=$(server_major_version)
[[ $("$PG_CONFIG" --bindir) == "/usr/lib/postgresql/$major/bin" ]] ||
	die "$PG_CONFIG is not of a server that Debian packages; set PG_CONFIG to /usr/lib/postgresql/NN/bin/pg_config"

version=$(dpkg-parsechangelog --file "$ROOT/debian/changelog" --show-field Version)
[[ $version == "$(extension_version)"-* ]] ||
	die "debian/changelog has no entry for version $(extension_version)"
package=postgresql-$major-kafka-sink_${version}_$(dpkg --print-architecture).deb

umask 022
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rsync --recursive --links --executability --exclude=/.git --exclude-from="$ROOT/.gitignore" \
	"$ROOT/" "$work/source/"

cd "$work/source"
export PG_SUPPORTED_VERSIONS=$major
pg_buildext updatecontrol
dpkg-buildpackage --build=binary --no-sign >&2
install -D --mode=644 "$work/$package" "$ROOT/build/dist/$package"
echo "$ROOT/build/dist/$package"
