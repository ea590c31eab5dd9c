"""What the rows of a table that is not its own cost a sink, and what they cost pgoutput.

pgoutput is read through the SQL function, which spares it a walsender's socket, and its publication
lacks that table. Each reader's CPU time is less what it takes for a backlog with no such rows.
"""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass

from bench import arrival
from bench.lab import PATIENCE_S, Lab, progress
from bench.peers.field import Field
from bench.peers.workloads import Inserts
from bench.report import SHARE, Figure, print_table, ratios, spread
from bench.usage import cpu_s

# In one transaction, they are too many for the default logical_decoding_work_mem.
_ROWS = 300_000

_SINK = "kafka_sink"
_PGOUTPUT = "pgoutput"

_READ = """SELECT count(*) FROM pg_logical_slot_get_binary_changes(
               'reference', NULL, NULL, 'proto_version', '1', 'publication_names', 'own')
           WHERE get_byte(data, 0) = ascii('I')"""
_SPILLED = "SELECT spill_bytes FROM pg_stat_replication_slots WHERE slot_name = %s"


@dataclass(frozen=True)
class _Outcome:
    wal_mb: float
    cpu_s: Mapping[str, float]
    spilled_mb: Mapping[str, float]


def _measure(lab: Lab, workload: Inserts) -> _Outcome:
    """A row of their own table follows the workload, so both readers must get past all of it."""
    with lab.database() as db:
        workload.create(db)
        db.create_orders("own")
        db.sql("CREATE PUBLICATION own FOR TABLE own")
        sink = lab.start_sink(db, "own", "own", {})
        sink.pause()
        sink.wait_until(state="paused", worker_pid=None)
        start_lsn = db.value(
            "SELECT lsn FROM pg_create_logical_replication_slot('reference', 'pgoutput')"
        )
        workload.write(db)
        db.sql("SET synchronous_commit = on")
        db.insert("own")
        wal_bytes = db.value("SELECT pg_current_wal_flush_lsn() - %s::pg_lsn", [start_lsn])

        db.close()  # for a backend that starts as cold as the sink's worker
        if (inserts := db.value(_READ)) != 1:
            raise RuntimeError(f"pgoutput sent {inserts} rows, not one")
        used_s = {_PGOUTPUT: cpu_s(db.connection.info.backend_pid)}

        sink.resume()
        sink.flush(PATIENCE_S)
        used_s[_SINK] = cpu_s(sink.worker_pid) + cpu_s(sink.writer_pid)
        arrival.check_rows(lab.kafka, sink.topic, 1)

        slots = {_SINK: sink.slot_name, _PGOUTPUT: "reference"}
        spilled_mb = {reader: db.value(_SPILLED, [slot]) / 1e6 for reader, slot in slots.items()}
    return _Outcome(float(wal_bytes) / 1e6, used_s, spilled_mb)


def other_table(field: Field) -> list[Figure]:
    rows = field.effort.scaled(_ROWS)
    nothing = Inserts("no rows", 0, 1)
    large, one_row = Inserts("a large transaction", 1, rows), Inserts("one-row ones", rows, 1)
    outcomes: dict[Inserts, list[_Outcome]] = {nothing: [], large: [], one_row: []}
    for workload in [*outcomes] * field.effort.runs:
        progress(f"another table: {workload.title}")
        outcomes[workload].append(_measure(field.lab, workload))

    def cpu_us_a_row(workload: Inserts, reader: str) -> list[float]:
        startup_s = statistics.median(outcome.cpu_s[reader] for outcome in outcomes[nothing])
        return [(outcome.cpu_s[reader] - startup_s) / rows * 1e6 for outcome in outcomes[workload]]

    def spilled_mb(workload: Inserts, reader: str) -> list[float]:
        return [outcome.spilled_mb[reader] for outcome in outcomes[workload]]

    print_table(
        f"{rows:,} rows of another table; pgoutput is read through its SQL function",
        ["Rows in", "WAL, MB", "Reader", "CPU, µs a row", "Start-up left out, ms", "Spilled, MB"],
        (
            [
                workload.title.capitalize(),
                spread((outcome.wal_mb for outcome in outcomes[workload]), ".0f"),
                reader,
                spread(cpu_us_a_row(workload, reader), ".3f"),
                spread((outcome.cpu_s[reader] * 1000 for outcome in outcomes[nothing]), ".0f"),
                spread(spilled_mb(workload, reader), ".1f"),
            ]
            for workload in (large, one_row)
            for reader in (_SINK, _PGOUTPUT)
        ),
    )
    spill = f"Spill for another table's transaction of {outcomes[large][0].wal_mb:.0f} MB"
    return [
        *(
            Figure.median(
                f"CPU for another table's row, against pgoutput's: in {workload.title}",
                ratios(cpu_us_a_row(workload, _SINK), cpu_us_a_row(workload, _PGOUTPUT)),
                SHARE,
                at_most=target,
            )
            for workload, target in [(large, 0.1), (one_row, 0.25)]
        ),
        Figure.median(spill, spilled_mb(large, _SINK), "{:.1f} MB", at_most=0),
        Figure.median("The same, pgoutput's", spilled_mb(large, _PGOUTPUT), "{:.1f} MB"),
    ]
