#!/usr/bin/env bash
# Makes the extension image for CloudNativePG as an OCI archive, and prints its path.
#
# Usage: [PG_CONFIG=...] tools/image.sh
#
# It takes no container engine and no root. docker/extension.Dockerfile gives the same files.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"

"$ROOT/tools/install-deps.sh" image
version=$(extension_version)
major=$(server_major_version)
release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
tag=$version-$major-$release
archive=$ROOT/build/dist/kafka-sink-$tag.oci.tar

labels=(
	org.opencontainers.image.title=kafka_sink
	org.opencontainers.image.version="$version"
	io.cloudnativepg.image.base.pgmajor="$major"
	io.cloudnativepg.image.base.os="$release"
	io.cloudnativepg.image.sql.version="$version"
)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
image=$work/layout:$tag

"$ROOT/tools/image-files.sh" "$work/files"
umoci init --layout "$work/layout"
umoci new --image "$image"
tar --create --file="$work/layer.tar" --directory="$work/files" --owner=0 --group=0 \
	--numeric-owner --sort=name .
umoci raw add-layer --image "$image" "$work/layer.tar"
umoci config --image "$image" --config.user=65532:65532 "${labels[@]/#/--config.label=}"
umoci gc --layout "$work/layout"

mkdir -p "${archive%/*}"
tar --create --file="$archive" --directory="$work/layout" --owner=0 --group=0 --mode=a+rX \
	oci-layout index.json blobs
echo "$archive"
