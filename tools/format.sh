#!/usr/bin/env bash
# Rewrites the C and Python sources in the project's style.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"
cd "$ROOT"
source tools/lib/sources.sh

tools/install-deps.sh lint
clang-format -i "${C_FILES[@]}"
"$VENV/bin/ruff" check --quiet --select I --fix
"$VENV/bin/ruff" format --quiet
