# shellcheck shell=bash
# A scratch PostgreSQL server with the extension loaded. Source it after common.sh.
#
# All of it lives in $SCRATCH, and it listens only on a Unix socket there, so it meets no other
# cluster and no other user.

# PostgreSQL refuses to run as root.
as_server_user() {
	if ((EUID == 0)); then
		(cd / && setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@")
	else
		"$@"
	fi
}

# Runs a command, and shows its output only if it fails.
quietly() {
	"$@" >"$SCRATCH/command.log" 2>&1 || {
		cat "$SCRATCH/command.log" >&2
		return 1
	}
}

make_scratch() {
	SCRATCH=$(mktemp -d -t kafka_sink.XXXXXX)
	chmod 755 "$SCRATCH"
	SERVER_DIR=$SCRATCH/server
}

server_settings() {
	cat <<-EOF
		listen_addresses = ''
		unix_socket_directories = '$SERVER_DIR'
		shared_preload_libraries = 'kafka_sink'
		wal_level = logical
		max_worker_processes = 32
		max_replication_slots = 32
		fsync = off
	EOF
	if [[ $("$BINDIR/postgres" --describe-config) == *output_plugin_libraries* ]]; then
		echo "output_plugin_libraries = 'pgoutput, kafka_sink'"
	fi
}

# Builds the extension, starts the server, and points libpq's variables at it.
start_server() {
	BINDIR=$("$ROOT/tools/stage.sh" "$SCRATCH/install")

	unset PGDATA PGHOSTADDR PGOPTIONS PGSERVICE
	export PGHOST=$SERVER_DIR PGPORT=5432 PGUSER=postgres PGDATABASE=postgres

	mkdir -m 700 "$SERVER_DIR"
	if ((EUID == 0)); then
		chown nobody "$SERVER_DIR"
	fi
	quietly as_server_user env LC_ALL=C "$BINDIR/initdb" --pgdata="$SERVER_DIR/data" \
		--username=postgres --auth=trust --encoding=UTF8 --no-sync
	server_settings >>"$SERVER_DIR/data/postgresql.conf"
	quietly as_server_user env LC_ALL=C "$BINDIR/pg_ctl" start --pgdata="$SERVER_DIR/data" \
		--log="$SERVER_DIR/log" --wait
}

show_server_log() {
	if [[ -f $SERVER_DIR/log ]]; then
		say "The end of the server's log:"
		tail -n 30 "$SERVER_DIR/log" >&2
	fi
}

stop_server() {
	as_server_user "$BINDIR/pg_ctl" stop --pgdata="$SERVER_DIR/data" --silent --timeout=15 \
		--mode="$1"
}

remove_scratch() {
	if [[ -f $SERVER_DIR/data/postmaster.pid ]]; then
		stop_server fast || stop_server immediate || true
	fi
	rm -rf "$SCRATCH"
}
