#!/usr/bin/env bash
# Runs sinks under real Patroni with etcd.
#
# Usage: [PYTEST_ADDOPTS=...] tools/ha.sh [--brief] [system|MAJOR]...
#
# With no server it takes the system's PostgreSQL, which PG_CONFIG chooses, and 18. A server that is
# given by its version comes from conda-forge. --brief leaves out Patroni's default timings, and
# runs only one test on each server: the longest on the system's, and the switch back on the others.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"
source "$ROOT/tools/lib/conda.sh"
cd "$ROOT"

# Usage: run_server {system|MAJOR}
run_server() (
	brief_test=every_event
	if [[ $1 != system ]]; then
		server=$(fetch "postgresql=$1") || exit
		export PG_CONFIG=$server/bin/pg_config
		brief_test=switch_back
	fi
	selection=()
	((!is_brief)) || selection=(-k "quick_timings and $brief_test")
	"$VENV/bin/pytest" --verbose -m patroni "${selection[@]}" \
		test/integration/recovery/test_patroni.py
)

is_brief=0
if [[ ${1:-} == --brief ]]; then
	is_brief=1
	shift
fi
(($# > 0)) || set -- system 18
for name in "$@"; do
	[[ $name =~ ^([0-9]+|system)$ ]] || die "\"$name\" is neither \"system\" nor a major version"
done
if [[ $* != system ]]; then
	have micromamba || die "micromamba is missing; it fetches the servers"
	choose_home
fi

tools/install-deps.sh ha
failed=()
for name in "$@"; do
	say "Patroni with PostgreSQL: $name"
	run_server "$name" || failed+=("$name")
done
((${#failed[@]} == 0)) || die "these servers failed: ${failed[*]}"
say "These servers passed: $*"
