name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.command }}
    runs-on: ubuntu-latest
    timeout-minutes: 90
    # Debian 12 has the oldest supported pair, PostgreSQL 15 and librdkafka 2.0.2. One test starts
    # the server in a PID namespace, which takes the capability.
    container:
      image: debian:12
      options: --init --cap-add SYS_ADMIN
    strategy:
      fail-fast: false
      matrix:
        command:
          - make test
          - make test-packages
          - make test-matrix MATRIX="--brief 16:system 17:newest"
          - make test-matrix MATRIX=18:newest
          - make test-ha HA=--brief
    steps:
      - run: apt-get update && apt-get install --yes bzip2 ca-certificates git make
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the test of the update builds the last release
      - run: git config --global --add safe.directory '*'
      - if: matrix.command != 'make test'
        uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: ${{ matrix.command }}
        env:
          KAFKA_SINK_TEST_PATIENCE: 3
