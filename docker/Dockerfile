# PostgreSQL with kafka_sink installed and preloaded. From the top of the work tree:
#
#   docker build --file docker/Dockerfile --tag kafka_sink .

ARG POSTGRES_IMAGE=postgres:17-bookworm

FROM ${POSTGRES_IMAGE} AS build
COPY . /src
RUN PG_CONFIG="/usr/lib/postgresql/${PG_MAJOR}/bin/pg_config" /src/tools/deb.sh

FROM ${POSTGRES_IMAGE}
RUN --mount=from=build,source=/src,target=/src \
    apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates /src/build/dist/*.deb \
    && rm -rf /var/lib/apt/lists/* \
    && /src/docker/settings.sh "/usr/lib/postgresql/${PG_MAJOR}/bin/postgres" \
        >>/usr/share/postgresql/postgresql.conf.sample
