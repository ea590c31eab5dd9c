"""A primary and its standby."""

from collections.abc import Callable
from typing import Any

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

    def carry_slots(self) -> None:
        """With the server's own means where it has them, or else by copying, as Patroni does."""
        slots = self.db.column("SELECT slot_name FROM kafka_sink.sinks")
        if self.primary.installation.major_version >= 17:
            wait_for(lambda: self._synchronize_slots() == len(slots), "the slots' copies")
            return
        self.standby.wait_for_replay(self.primary)
        self.standby.stop()
        for slot in slots:
            directory = self.standby.data / "pg_replslot" / slot
            directory.mkdir()
            processes.give_to_server_user(directory)
            state = self.primary.data / "pg_replslot" / slot / "state"
            (directory / "state").write_bytes(state.read_bytes())
            processes.give_to_server_user(directory / "state")
        self.standby.start()
        self.standby.wait_for_replay(self.primary)

    def _synchronize_slots(self) -> Any:
        self.db.sql("SELECT txid_current()")
        self.db.sql("CHECKPOINT")
        self.standby.wait_for_replay(self.primary)
        self.standby.admin.sql("SELECT pg_sync_replication_slots()")
        return self.standby.admin.value(
            "SELECT count(*) FROM pg_replication_slots WHERE synced AND NOT temporary"
        )

    def fail_over(self) -> Database:
        self.primary.stop("immediate")
        if not self.standby.running:
            self.standby.start()
        self.standby.promote()
        return self.standby_db
