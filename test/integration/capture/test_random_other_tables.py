"""Dropping other tables' records changes no message, whatever DDL goes on meanwhile.

Three sinks have the same tables. One runs and is restarted, one reads everything afterwards, and
the reference does so with `kafka_sink.debug_decode_all`, which leaves all to PostgreSQL.
"""

import random
from collections import Counter
from contextlib import ExitStack

import psycopg
import pytest

from rig import EXACTLY_ONCE

SINKS = ("live", "late", "reference")
SESSIONS = 3
STEPS = 2500

# "own", "parent", "whole" and the schema "taken" are the sinks'. The rest come and go.
SPARES = ("spare_0", "spare_1", "spare_2")
TABLES = ("own", "parent", "whole", "other", "other", "leaf", "grandchild", *SPARES)

COLUMNS = "id int PRIMARY KEY, body text"


def create_table(name, clause=""):
    return f"""CREATE TABLE {name} ({COLUMNS}) {clause};
               ALTER TABLE {name} ALTER body SET STORAGE EXTERNAL, REPLICA IDENTITY FULL;"""


def for_sinks(call):
    return "; ".join(f"SELECT kafka_sink.{call.format(sink=sink)}" for sink in SINKS)


class Application:
    """Sessions take turns at random, with their transactions open. A statement may fail."""

    def __init__(self, db, seed, sessions):
        self.db = db
        self.rng = random.Random(seed)
        self.sessions = sessions
        self.done = Counter()
        self.savepoints = Counter()
        self.next_id = 0
        self.created = []

    def row(self):
        self.next_id += 1
        return self.next_id, "x" * self.rng.choice([1, 1, 1, 5000])

    def write(self, session):
        table = self.rng.choice([*TABLES, *self.created[-2:]])
        (key, body), earlier = self.row(), self.rng.randint(0, self.next_id)
        kind = self.rng.choice(["insert", "insert", "conflict", "update", "delete", "copy"])
        if kind == "copy":
            with session.cursor().copy(f"COPY {table} (id, body) FROM STDIN") as copy:
                for _ in range(self.rng.choice([2, 40])):
                    copy.write_row(self.row())
            return kind
        chosen = (
            f"id IN (SELECT id FROM {table} WHERE id > {earlier} LIMIT 2 FOR UPDATE SKIP LOCKED)"
        )
        insert = f"INSERT INTO {table} (id, body) VALUES ({key}, '{body}')"
        session.execute(
            {
                "insert": insert,
                "conflict": f"{insert} ON CONFLICT DO NOTHING",
                "update": f"UPDATE {table} SET body = '{body}' WHERE {chosen}",
                "delete": f"DELETE FROM {table} WHERE {chosen}",
            }[kind]
        )
        return kind

    def migrate(self, session):
        rng = self.rng
        spare, table = rng.choice(SPARES), rng.choice(TABLES)
        new = f"{rng.choice(['taken', 'public'])}.t{self.row()[0]}"
        sink = rng.choice(SINKS)
        statements = {
            "add": for_sinks(f"add_table('{{sink}}', '{spare}')"),
            "remove": for_sinks(f"remove_table('{{sink}}', '{spare}')"),
            "attach": "DELETE FROM leaf WHERE id < 300;"
            " ALTER TABLE whole ATTACH PARTITION leaf FOR VALUES FROM (300) TO (MAXVALUE)",
            "detach": "ALTER TABLE whole DETACH PARTITION leaf",
            "inherit": "ALTER TABLE child INHERIT parent",
            "disinherit": "ALTER TABLE child NO INHERIT parent",
            "create": create_table(new),
            "rewrite": f"ALTER TABLE {table} ALTER body TYPE text USING body || ''",
            "truncate": f"TRUNCATE {table}",
            "alter": f"ALTER TABLE {table} ALTER body SET STATISTICS {rng.randint(1, 99)}",
            "analyze": f"ANALYZE {table}",
            "temporary": "CREATE TEMP TABLE scratch AS SELECT 1; DROP TABLE scratch",
            "message": "SELECT pg_logical_emit_message(true, 'prefix', 'text')",
            "emit": f"SELECT kafka_sink.emit('{sink}', '{self.db.topic('emitted')}',"
            f" repeat('e', {rng.choice([1, 5000])}))",
        }
        kind = rng.choice(list(statements))
        session.execute(statements[kind])
        if kind == "create":
            self.created.append(new)
        return kind

    def control(self, session):
        steps = {"SAVEPOINT": 1, "RELEASE": -1, "ROLLBACK TO": 0}
        kind = self.rng.choice(list(steps)) if self.savepoints[session] else "SAVEPOINT"
        session.execute(f"{kind} s")
        self.savepoints[session] += steps[kind]
        return kind

    def end(self, session):
        kind = self.rng.choice(["commit"] * 6 + ["rollback", "prepare"])
        self.savepoints[session] = 0
        session.execute("PREPARE TRANSACTION 'p'" if kind == "prepare" else kind)
        if kind == "prepare":
            session.execute("COMMIT PREPARED 'p'")
        session.execute("BEGIN")
        return kind

    def maintain(self, _session):
        kind = self.rng.choice(["checkpoint", "vacuum", "restart"])
        if kind == "restart":
            with self.db.connection.transaction():
                self.db.sink("live").pause()
            self.db.sink("live").resume()
        else:
            self.db.sql("CHECKPOINT" if kind == "checkpoint" else "VACUUM FULL other, pg_inherits")
        return kind

    def step(self):
        session = self.rng.choice(self.sessions)
        actions = [self.write, self.migrate, self.control, self.end, self.maintain]
        (action,) = self.rng.choices(actions, [52, 14, 17, 16, 1])
        try:
            self.done[action(session)] += 1
        except psycopg.Error:
            if action != self.maintain:
                session.execute("ROLLBACK TO s" if self.savepoints[session] else "ROLLBACK; BEGIN")


def streamed(kafka, sink):
    """Each sink scans by itself, and numbers its own epochs."""
    sink.flush()
    messages = [(dict(m.headers), m) for m in kafka.read(sink.topic)]
    return [
        (headers["__event_id"], headers["__table"], message.key, message.value)
        for headers, message in messages
        if b"s" not in headers["__event_id"]
    ]


@pytest.mark.parametrize(
    "seed", [1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 13))]
)
def test_messages_are_those_of_decoding_everything(new_postgres, kafka, seed):
    settings = {"max_prepared_transactions": 2, "autovacuum": "off"}
    db = new_postgres(settings | {"logical_decoding_work_mem": "64kB"}).create_database()
    db.sql(f"CREATE SCHEMA taken; CREATE TABLE whole ({COLUMNS}) PARTITION BY RANGE (id)")
    for name in ("own", "parent", "other", "leaf", "child", "first", *SPARES):
        db.sql(create_table(name))
    db.sql(create_table("grandchild", "INHERITS (child)"))
    db.sql("ALTER TABLE whole ATTACH PARTITION first FOR VALUES FROM (MINVALUE) TO (300)")
    options = {
        **EXACTLY_ONCE,
        "envelope": "flat",
        "headers.metadata": True,
        "snapshot": "never",
        "topic.partitions": 1,
        "topics.allowed": db.topic("emitted"),
    }
    sinks = []
    for name in SINKS:
        kafka.create_topic(db.topic(name))
        sinks.append(db.create_sink("own, parent, whole, taken.*", options, name=name))
    live, late, reference = sinks
    late.pause_and_wait()
    reference.pause_and_wait()

    with ExitStack() as cleanup:
        sessions = [cleanup.enter_context(db.connect()) for _ in range(SESSIONS)]
        for session in (db.connection, *sessions):
            session.execute("SET lock_timeout = '5ms'")
        for session in sessions:
            session.execute("BEGIN")
        application = Application(db, seed, sessions)
        for _ in range(STEPS):
            application.step()
        for session in sessions:
            session.execute("COMMIT")
    db.sql("RESET lock_timeout")

    live.resume()
    late.resume()
    sifted = [streamed(kafka, live), streamed(kafka, late)]
    db.sql(f"ALTER DATABASE {db.name} SET kafka_sink.debug_decode_all = on")
    reference.resume()
    expected = streamed(kafka, reference)

    assert len(expected) > 300
    assert len(application.done) >= 27
    assert sifted[0] == expected
    assert sifted[1] == expected
    queued = "SELECT total_bytes FROM pg_stat_replication_slots WHERE slot_name = %s"
    assert db.value(queued, [late.slot_name]) < db.value(queued, [reference.slot_name])
