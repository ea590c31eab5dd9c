"""A handle on one sink, through the extension's SQL interface."""

import signal
from collections.abc import Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import psycopg
from psycopg.types.json import Jsonb

from rig.waiting import wait_for

if TYPE_CHECKING:
    from rig.database import Database


class Sink:
    def __init__(self, database: "Database", name: str) -> None:
        self.database = database
        self.name = name

    def flush(self, timeout_s: float = 60) -> int:
        query = "SELECT kafka_sink.flush(%s, %s)"
        return int(self.database.value(query, [self.name, timedelta(seconds=timeout_s)]))

    def alter(self, options: Mapping[str, object]) -> None:
        self.database.sql("SELECT kafka_sink.alter_sink(%s, %s)", [self.name, Jsonb(options)])

    def pause(self) -> None:
        self.database.sql("SELECT kafka_sink.pause_sink(%s)", [self.name])

    def pause_and_wait(self) -> None:
        """`pause` only asks. After this, the sink sends nothing until it is resumed."""
        self.pause()
        self.wait_until(state="paused")

    def resume(self) -> None:
        self.database.sql("SELECT kafka_sink.resume_sink(%s)", [self.name])

    def resync(self, *, snapshot: bool = True, take_over: bool = False) -> None:
        # Version 0.1.0 lacks the last argument.
        query = f"SELECT kafka_sink.resync(%s, %s{', take_over => true' if take_over else ''})"
        self.database.sql(query, [self.name, snapshot])

    def drop(self) -> None:
        self.database.sql("SELECT kafka_sink.drop_sink(%s)", [self.name])

    def peek(self, topic: str | None = None, row_limit: int = 10) -> list[dict[str, Any]]:
        query = "SELECT * FROM kafka_sink.peek(%s, %s, %s)"
        return self.database.dicts(query, [self.name, topic, row_limit])

    def validate(self) -> list[dict[str, Any]]:
        return self.database.dicts("SELECT * FROM kafka_sink.validate(%s)", [self.name])

    def verify(self, *, repair: bool = False) -> list[tuple[int, int, int]]:
        """For each table, how many keys are missing, stale and orphaned."""
        query = "SELECT missing, stale, orphaned FROM kafka_sink.verify(%s, repair => %s)"
        return self.database.rows(query, [self.name, repair])

    def dead_letters(self) -> list[dict[str, Any]]:
        """Flushes first. The oldest comes first."""
        self.flush()
        return sorted(self.view("dead_letters"), key=lambda dead_letter: dead_letter["id"])

    def tables_to_repair(self) -> list[str]:
        """The names of those that have `needs_repair`. Flushes first."""
        self.flush()
        return [str(table["source"]) for table in self.view("tables") if table["needs_repair"]]

    def view(self, view: str) -> list[dict[str, Any]]:
        """This sink's rows in a view such as "tables", "epochs" or "history"."""
        return self.database.dicts(f"SELECT * FROM kafka_sink.{view} WHERE name = %s", [self.name])

    def health(self) -> dict[str, Any]:
        return self._only_row("health")

    def stats(self) -> dict[str, Any]:
        return self._only_row("stats")

    @property
    def topic(self) -> str:
        return str(self._only_row("sinks")["topic"])

    @property
    def slot_name(self) -> str:
        return str(self._only_row("sinks")["slot_name"])

    @property
    def progress_topic(self) -> str:
        query = "SELECT progress_topic FROM kafka_sink_internal.sink_state WHERE slot_name = %s"
        return str(self.database.value(query, [self.slot_name]))

    @property
    def worker_pid(self) -> int:
        """Waits until there is a worker and it has connected. `health` shows it before that."""
        query = "SELECT 1 FROM pg_stat_activity WHERE pid = %s"
        status = self.wait_until(worker_pid=lambda pid: bool(self.database.rows(query, [pid])))
        return int(status["worker_pid"])

    @property
    def writer_pid(self) -> int:
        """Waits until there is a writer."""
        return int(self.wait_until(writer_pid=bool)["writer_pid"])

    def kill_writer(self, signal_number: signal.Signals = signal.SIGKILL) -> int:
        """Send the writer a signal, and return its process id."""
        server = self.database.server
        if signal_number not in (signal.SIGKILL, signal.SIGSTOP, signal.SIGCONT):
            server.log.writer_crash_expected = True

        def signal_current_writer() -> int:
            pid = self.writer_pid
            server.send_signal(pid, signal_number)
            return pid

        gone = (FileNotFoundError, ProcessLookupError)
        return wait_for(signal_current_writer, "a live writer", ignoring=gone)

    def wait_until(self, *, timeout_s: float = 60, **expected: object) -> dict[str, Any]:
        """Wait for columns of `health` and `stats` to equal values, or to satisfy functions.

        Returns the columns of both views as they then were.
        """
        seen: dict[str, Any] = {}

        def matching_status() -> dict[str, Any] | None:
            seen.update(self.stats() | self.health())
            matches = all(
                wanted(seen[column]) if callable(wanted) else seen[column] == wanted
                for column, wanted in expected.items()
            )
            return seen if matches else None

        return wait_for(
            matching_status,
            lambda: f"sink {self.name} to have {expected}; it has {seen}",
            timeout_s=timeout_s,
            ignoring=(psycopg.OperationalError,),
        )

    def wait_for_failure(self, problem: str) -> dict[str, Any]:
        """Wait until the sink has failed and its worker has gone, and check what it says."""
        status = self.wait_until(state="failed", worker_pid=None)
        assert problem in status["problem"], status["problem"]
        assert status["needs_action"]
        return status

    def _only_row(self, view: str) -> dict[str, Any]:
        rows = self.view(view)
        assert len(rows) == 1, f"kafka_sink.{view} has {len(rows)} rows for sink {self.name}"
        return rows[0]
