#!/usr/bin/env bash
# Runs the tests of the packages. That of the image takes PostgreSQL 18 from conda-forge.
#
# Usage: tools/test-packages.sh [pytest arguments]
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"
source "$ROOT/tools/lib/conda.sh"
cd "$ROOT"

"$ROOT/tools/install-deps.sh" test
"$ROOT/tools/install-deps.sh" packages
if [[ -z ${KAFKA_SINK_TEST_IMAGE_PG_CONFIG:-} ]]; then
	have micromamba ||
		die "micromamba is missing; install it, or set KAFKA_SINK_TEST_IMAGE_PG_CONFIG to the pg_config of PostgreSQL 18"
	choose_home
	server=$(fetch postgresql=18)
	export KAFKA_SINK_TEST_IMAGE_PG_CONFIG=$server/bin/pg_config
fi
"$VENV/bin/pytest" --verbose -m packages "$@"
