#!/usr/bin/env bash
# Streams a few rows from a scratch PostgreSQL into Kafka, reads them back, and cleans up.
#
# Usage: [KAFKA=host:port] tools/demo.sh [--shell]
#
# Without KAFKA it runs librdkafka's embedded broker. --shell stays in psql afterwards.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"
source "$ROOT/tools/lib/server.sh"

TOPIC=kafka_sink_demo

# Sets KAFKA. The broker ends with this script, which holds its standard input.
start_embedded_broker() {
	local flags

	# From the writer's own librdkafka, since an older mock garbles answers to a newer client.
	read -ra flags <<<"${RDKAFKA_CFLAGS:-} ${RDKAFKA_LIBS:-$(pkg-config --cflags --libs rdkafka)}"
	"${CC:-gcc}" -o "$SCRATCH/mock_broker" "$ROOT/tools/mock_broker.c" "${flags[@]}"
	coproc BROKER { exec "$SCRATCH/mock_broker" "$TOPIC"; }
	read -r -t 30 -u "${BROKER[0]}" KAFKA || die "the embedded broker did not start"
}

clean_up() {
	local pid=${BROKER_PID:-}

	remove_scratch
	if [[ -n $pid ]] && kill "$pid" 2>/dev/null; then
		wait "$pid" || true
	fi
}

run_demo() {
	local options="{\"bootstrap.servers\": \"$KAFKA\", \"topic\": \"$TOPIC\", \"key.column\": \"id\"}"

	"$BINDIR/psql" --no-psqlrc --quiet --pset=pager=off --set=ON_ERROR_STOP=1 \
		--set=options="$options" --file=- <"$ROOT/tools/demo.sql"
}

run_shell() {
	cat <<-EOF
		The broker is at $KAFKA. Leaving psql removes the server. Try:

		  INSERT INTO orders VALUES (5, 'tray', 9.90);
		  SELECT kafka_sink.flush('orders');
		  SELECT key, value FROM kafka_sink.peek('orders');

	EOF
	"$BINDIR/psql" --no-psqlrc
}

[[ $* == '' || $* == --shell ]] || die "usage: [KAFKA=host:port] tools/demo.sh [--shell]"

"$ROOT/tools/install-deps.sh" demo

make_scratch
trap clean_up EXIT

say "Building the extension and starting a scratch PostgreSQL"
start_server
if [[ -z ${KAFKA:-} ]]; then
	say "Starting librdkafka's embedded broker"
	start_embedded_broker
fi

echo
if ! run_demo; then
	show_server_log
	exit 1
fi
if [[ $* == --shell ]]; then
	run_shell
fi
say "Removing the scratch server"
