"""A primary and its standby."""

from collections.abc import Callable

from rig import processes
from rig.database import Database
from rig.postgres import Postgres
from rig.waiting import wait_for


class Pair:
    """A primary with a table, and its standby, which is asynchronous to begin with."""

    def __init__(self, new_postgres: Callable[..., Postgres]) -> None:
        self.primary = new_postgres({"wal_keep_size": "256MB"})
        self.db = self.primary.create_database()
        self.db.create_orders(rows=100)
        self.db.sql("SELECT pg_create_physical_replication_slot('standby', true)")
        settings = {"primary_slot_name": "standby", "hot_standby_feedback": "on"}
        self.standby = new_postgres(settings, standby_of=self.primary)
        self.standby_db = self.standby.database(self.db.name)

    def make_synchronous(self) -> None:
        self.primary.reload({"synchronous_standby_names": self.standby.name})
        wait_for(lambda: self.db.column("SELECT sync_state FROM pg_stat_replication") == ["sync"])

        # The primary learns how far the standby has come from its next reply.
        self.db.sql("SELECT pg_logical_emit_message(true, 'test', '')")

    def wait_until_ready(self) -> None:
        """Wait until the standby keeps every sink's place."""
        unready = "SELECT failover_problem FROM kafka_sink.health WHERE NOT failover_ready"
        wait_for(lambda: not self.db.rows(unready), lambda: str(self.db.rows(unready)))
        self.standby.wait_for_replay(self.primary)

    def copy_slot_file(self, slot: str) -> None:
        """Give the stopped standby the primary's slot, as Patroni does for one in its `slots`."""
        directory = self.standby.data / "pg_replslot" / slot
        directory.mkdir()
        (directory / "state").write_bytes(
            (self.primary.data / "pg_replslot" / slot / "state").read_bytes()
        )
        for path in (directory, directory / "state"):
            processes.give_to_server_user(path)

    def fail_over(self) -> Database:
        self.primary.stop("immediate")
        if not self.standby.running:
            self.standby.start()
        self.standby.promote()
        return self.standby_db
