#!/usr/bin/env bash
# Runs the tests, and reports the lines of src/ that they reach. Fails below the minimum.
#
# Usage: tools/coverage.sh [unit] [regress] [integration]
#
# gcov writes its counters when a process exits, and a writer is always killed. Clang's continuous
# mode keeps them in a mapped file instead.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"

MINIMUM_PERCENT=85
REPORT=$ROOT/build/coverage

"$ROOT/tools/install-deps.sh" coverage

# The server may run as another user.
profiles=$(mktemp -d -t kafka_sink.XXXXXX)
chmod 1777 "$profiles"
export CC=clang
export COPT="-w -Qunused-arguments -fcoverage-mapping -fprofile-update=atomic \
-fprofile-instr-generate=$profiles/%c%m.profraw -mllvm -runtime-counter-relocation"
tree=$("$ROOT/tools/build.sh" --silent build-directory)
trap 'rm -rf "$profiles" "$tree" "$tree.lock"' EXIT

(($# > 0)) || set -- unit regress integration
tests_status=0
"$ROOT/tools/test.sh" "$@" || tests_status=$?

llvm-profdata merge --sparse --output="$profiles/merged" "$profiles"/*.profraw
arguments=("$tree/kafka_sink_writer" --instr-profile="$profiles/merged")
while read -r object; do
	arguments+=(--object="$object")
done < <(find "$tree" -type f -executable \( -name '*.so' -o -path '*/build/unit/*' \))

rm -rf "$REPORT"
llvm-cov show --format=html --output-dir="$REPORT" "${arguments[@]}" "$tree/src"
llvm-cov export --format=lcov "${arguments[@]}" "$tree/src" >"$REPORT/lcov.info"
say "Each line is in $REPORT/index.html"

awk -F: -v minimum="$MINIMUM_PERCENT" '
	function show(part) { printf "%-12s %6d of %6d lines  %5.1f%%\n", part, hit[part], all[part], 100 * hit[part] / all[part] }
	$1 == "SF" { sub(/.*\/src\//, "", $2); sub(/\/.*/, "", $2); part = "src/" $2; parts[part] }
	$1 == "LF" { all[part] += $2; all["src"] += $2 }
	$1 == "LH" { hit[part] += $2; hit["src"] += $2 }
	END { for (part in parts) show(part); show("src"); exit 100 * hit["src"] <= minimum * all["src"] }
' "$REPORT/lcov.info" || die "line coverage is not above $MINIMUM_PERCENT%"
exit "$tests_status"
