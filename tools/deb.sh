#!/usr/bin/env bash
# Makes a Debian package for the server of PG_CONFIG, and prints its path.
#
# Usage: [PG_CONFIG=...] [DEBFULLNAME=... DEBEMAIL=...] tools/deb.sh
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"

"$ROOT/tools/install-deps.sh" deb
major=$(server_major_version)
[[ $("$PG_CONFIG" --bindir) == "/usr/lib/postgresql/$major/bin" ]] ||
	die "$PG_CONFIG is not of a server that Debian packages; set PG_CONFIG to /usr/lib/postgresql/NN/bin/pg_config"

package=postgresql-$major-kafka-sink
version=$(extension_version)-1
architecture=$(dpkg --print-architecture)
archive=$ROOT/build/dist/${package}_${version}_$architecture.deb

umask 022
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tree=$work/debian/$package

install_documents() {
	local directory=$tree/usr/share/doc/$package

	install -D --mode=644 "$ROOT/LICENSE" "$directory/copyright"
	cp --recursive --no-preserve=mode "$ROOT"/{README.md,docs,monitoring} "$directory"
}

# dpkg-shlibdeps insists on a source package around it.
library_dependencies() {
	printf 'Source: kafka-sink\n\nPackage: %s\nArchitecture: any\n' "$package" >"$work/debian/control"
	(cd "$work" && dpkg-shlibdeps --warnings=0 -O "$@") | sed 's/^shlibs:Depends=//'
}

# Usage: write_control DEPENDENCIES
write_control() {
	cat >"$tree/DEBIAN/control" <<-EOF
		Package: $package
		Version: $version
		Architecture: $architecture
		Maintainer: ${DEBFULLNAME:-The kafka_sink contributors}${DEBEMAIL:+ <$DEBEMAIL>}
		Installed-Size: $(du --summarize --apparent-size --block-size=1K "$tree" | cut -f1)
		Depends: postgresql-$major, $1
		Section: database
		Priority: optional
		Description: stream table changes from PostgreSQL $major to Apache Kafka
		 kafka_sink sends committed changes from the WAL to Kafka, at least once or
		 exactly once, with no connector cluster. Installing it changes no cluster:
		 SELECT * FROM kafka_sink.validate() prints the settings that one needs.
		 .
		 The package also holds kafka_sink_broker, which lets Kafka clients connect
		 to PostgreSQL itself.
	EOF
}

mkdir -p "$tree/DEBIAN" "${archive%/*}"
"$ROOT/tools/build.sh" --silent install DESTDIR="$tree" >&2
install_documents
mapfile -t binaries < <(find "$tree$("$PG_CONFIG" --pkglibdir)" -maxdepth 1 -type f)
strip --strip-debug "${binaries[@]}"
dependencies=$(library_dependencies "${binaries[@]}")
write_control "$dependencies"
(cd "$tree" && find usr -type f -exec md5sum {} +) >"$tree/DEBIAN/md5sums"
dpkg-deb --root-owner-group --build "$tree" "$archive" >&2
echo "$archive"
