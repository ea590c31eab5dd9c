#!/usr/bin/env bash
# Runs the libFuzzer targets of test/fuzz, one at a time, and stops at the first finding.
#
# Usage: [FUZZ_SECONDS=60] tools/fuzz.sh [target...]
#
# What a target has learnt stays in build/fuzz-corpus for the next run. An input that fails is
# written to build/fuzz-findings; give it to the target's program to see the failure again.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"
cd "$ROOT"

# Usage: fuzz TARGET
fuzz() {
	local corpus=build/fuzz-corpus/$1
	local seeds=()

	[[ ! -d test/fuzz/seeds/$1 ]] || seeds=("test/fuzz/seeds/$1")
	mkdir -p "$corpus" build/fuzz-findings
	say "Fuzzing with $programs/$1"
	KAFKA_SINK_FUZZ_SEEDS=$corpus "$programs/$1" -max_total_time="${FUZZ_SECONDS:-60}" \
		-timeout=60 -verbosity=0 -print_funcs=0 -print_final_stats=1 \
		-artifact_prefix="build/fuzz-findings/$1-" "$corpus" "${seeds[@]}" 2>&1 |
		sed "/^#* Recommended dictionary/,/^#* End of recommended/d"
}

(($# > 0)) || mapfile -t all < <(basename --suffix=.c test/fuzz/*.c)
(($# > 0)) || set -- "${all[@]}"
for target in "$@"; do
	[[ -e test/fuzz/$target.c ]] || die "there is no target \"$target\" in test/fuzz"
done

tools/install-deps.sh fuzz
tools/build.sh --silent "${@/#/build/fuzz/test/fuzz/}"
programs=$(tools/build.sh --silent fuzz-directory)
for target in "$@"; do
	fuzz "$target"
done
