#!/usr/bin/env bash
# Prints the settings that a server needs for kafka_sink.
#
# Usage: docker/settings.sh PATH_OF_POSTGRES
set -euo pipefail

known=$("$1" --describe-config)
echo "shared_preload_libraries = 'kafka_sink'"
echo "wal_level = logical"

# A minor version from before this setting refuses to start with it.
if [[ $known == *output_plugin_libraries* ]]; then
	echo "output_plugin_libraries = 'pgoutput, kafka_sink'"
fi
