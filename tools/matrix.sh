#!/usr/bin/env bash
# Runs the tests for pairs of PostgreSQL and librdkafka.
#
# Usage: tools/matrix.sh [--brief] [MAJOR:{system|newest}]...
#
# With no pair it takes PostgreSQL 15 to 18, each with both. The servers and the newest librdkafka
# come from conda-forge, through micromamba. --brief runs pg_regress and a few integration tests.
# pg_upgrade starts from the system's PostgreSQL, where that is the older one.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"
source "$ROOT/tools/lib/conda.sh"

BRIEF_TESTS=(
	test/integration/sinks/test_{create_sink,lifecycle}.py
	test/integration/inspection/test_{peek,validate}.py
	test/integration/capture/test_{updates_and_deletes,random_other_tables,catalog_churn}.py
	test/integration/security/test_kafka_logins_and_acls.py
	test/integration/monitoring/test_metrics_and_warnings.py
	test/integration/installation/test_other_directories.py
	test/integration/guest
)

# Usage: run_pair MAJOR LIBRDKAFKA
run_pair() (
	server=$(fetch "postgresql=$1") || exit
	if (($(server_major_version) < $1)); then
		export KAFKA_SINK_TEST_OLD_PG_CONFIG=${KAFKA_SINK_TEST_OLD_PG_CONFIG:-$PG_CONFIG}
	fi
	export PG_CONFIG=$server/bin/pg_config
	if [[ $2 == newest ]]; then
		library=$(fetch librdkafka) || exit
		export RDKAFKA_CFLAGS="-isystem $library/include"
		export RDKAFKA_LIBS="-L$library/lib -Wl,-rpath,$library/lib -lrdkafka"
	fi
	"$ROOT/tools/test.sh" regress integration
)

if [[ ${1:-} == --brief ]]; then
	export PYTEST_ADDOPTS="${PYTEST_ADDOPTS:-} ${BRIEF_TESTS[*]}"
	shift
fi
(($# > 0)) || set -- {15,16,17,18}:{system,newest}
for pair in "$@"; do
	[[ $pair =~ ^[0-9]+:(system|newest)$ ]] || die "\"$pair\" is not a pair such as 17:system or 18:newest"
done
have micromamba || die "micromamba is missing; it fetches the servers and the newest librdkafka"

"$ROOT/tools/install-deps.sh" test
choose_home
failed=()
for pair in "$@"; do
	say "PostgreSQL ${pair%:*} with the ${pair#*:} librdkafka"
	run_pair "${pair%:*}" "${pair#*:}" || failed+=("$pair")
done
((${#failed[@]} == 0)) || die "these pairs failed: ${failed[*]}"
say "These pairs passed: $*"
