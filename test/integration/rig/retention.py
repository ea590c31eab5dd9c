"""Checks that the servers of a cluster keep neither WAL nor old rows that no sink needs."""

from collections.abc import Sequence

from rig.database import Database
from rig.postgres import Postgres
from rig.waiting import wait_for

STANDBY_SLOT = "kafka_sink_standby"

_OURS = f"(plugin = 'kafka_sink' OR slot_name = '{STANDBY_SLOT}')"


def wait_until_no_slot_is_stale(db: Database, servers: Sequence[Postgres]) -> None:
    """Every slot of ours serves one of the sinks of `db`, which is on the primary.

    No sink may be taking a snapshot, so none of those slots may have an xmin either.
    """
    used = db.column("SELECT slot_name::text FROM kafka_sink.sinks")
    for server in servers:
        allowed = [*used, STANDBY_SLOT] if used and server is not db.server else used
        _wait_for_no_rows(
            server,
            f"""SELECT slot_name, xmin FROM pg_replication_slots
                WHERE {_OURS} AND (slot_name <> ALL (%s::text[]) OR xmin IS NOT NULL)""",
            [allowed],
        )


def wait_until_all_is_released(db: Database, servers: Sequence[Postgres]) -> None:
    """Our slots let go of all the WAL so far, and nothing holds vacuum behind this moment.

    That covers what standbys ask of the primary through hot_standby_feedback. It needs traffic.
    """
    lsn, xid = db.rows("SELECT pg_current_wal_lsn(), pg_current_xact_id()::xid")[0]
    query = f"""
        SELECT slot_name::text, restart_lsn, xmin, catalog_xmin FROM pg_replication_slots
        WHERE {_OURS} AND restart_lsn < %s::pg_lsn
           OR greatest(age(xmin), age(catalog_xmin)) > age(%s::xid)
        UNION ALL
        SELECT application_name, NULL, backend_xmin, NULL FROM pg_stat_replication
        WHERE age(backend_xmin) > age(%s::xid)"""
    for server in servers:
        _wait_for_no_rows(server, query, [lsn, xid, xid], checkpointing=db)


def _wait_for_no_rows(
    server: Postgres, query: str, parameters: list[object], checkpointing: Database | None = None
) -> None:
    """A slot can move on only at a record of running transactions, which a checkpoint writes."""
    rows: list[object] = []

    def none_left() -> bool:
        rows[:] = server.admin.rows(query, parameters)
        if rows and checkpointing:
            checkpointing.sql("CHECKPOINT")
        return not rows

    wait_for(none_left, lambda: f"{server.name} to let go of {rows}, given {parameters}")
