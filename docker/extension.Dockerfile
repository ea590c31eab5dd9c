# kafka_sink alone, for CloudNativePG to mount as an image volume. From the top of the work tree:
#
#   docker build --file docker/extension.Dockerfile --tag kafka-sink:18-trixie .
#
# This file has not been built with an engine. "make image" packs the files of the same script.

ARG PG_MAJOR=18
ARG DEBIAN_RELEASE=trixie

FROM ghcr.io/cloudnative-pg/postgresql:${PG_MAJOR}-minimal-${DEBIAN_RELEASE} AS build
ARG PG_MAJOR
USER 0
COPY . /src
RUN PG_CONFIG="/usr/lib/postgresql/${PG_MAJOR}/bin/pg_config" /src/tools/image-files.sh /image

FROM scratch
ARG PG_MAJOR
ARG DEBIAN_RELEASE
LABEL org.opencontainers.image.title=kafka_sink \
    io.cloudnativepg.image.base.pgmajor=${PG_MAJOR} \
    io.cloudnativepg.image.base.os=${DEBIAN_RELEASE}
COPY --from=build /image/ /
USER 65532:65532
