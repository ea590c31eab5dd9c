#!/usr/bin/env bash
# Runs gcc without a flag that PGXS recorded from the newer compiler that built the server.
flags=()
for flag in "$@"; do
	[[ $flag == -Wmissing-variable-declarations ]] || flags+=("$flag")
done
exec gcc "${flags[@]}"
