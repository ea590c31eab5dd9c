"""A table that its sink's owner may no longer read stops alone, and loses nothing silently."""

import re

import pytest

from rig import assert_same_rows, mirror

UPSERT = {"envelope": "upsert", "repair": "manual"}
NOT_OWNED = "the sink's owner no longer owns table public.b"
GUARDED = "row-level security on table public.b applies to the sink's owner"


@pytest.fixture
def app(db):
    """The sinks' owner. It owns table a, and table b through role {team}."""
    app = db.create_role("app")
    db.create_role("team", f"ROLE {app.role}")
    db.create_role("other")
    run(
        db,
        """GRANT USAGE ON FOREIGN DATA WRAPPER kafka_sink TO {app};
           CREATE TABLE a (id int PRIMARY KEY); ALTER TABLE a OWNER TO {app};
           CREATE TABLE b (id int PRIMARY KEY, n int); ALTER TABLE b OWNER TO {team}""",
    )
    return app


def run(db, statements):
    db.sql(statements.format_map({role: f"{db.name}_{role}" for role in ("app", "team", "other")}))


def take_away(db):
    run(db, "ALTER TABLE b OWNER TO {other}")


def give_back(db):
    run(db, "ALTER TABLE b OWNER TO {team}")


def create_sink(app, options=None, source="a, b"):
    defaults = {"topic": app.topic("{table}"), "topic.partitions": 1, "envelope": "append"}
    return app.create_sink(source, defaults | (options or {}), name="s")


def ids(kafka, sink, table):
    sink.flush()
    return kafka.read_ids(sink.database.topic(table))


def problems(sink):
    return {table["source"]: table["problem"] for table in sink.view("tables")}


def run_hint(sink):
    """Run the last command of the hint, which must leave the sink healthy."""
    health = sink.health()
    assert health["needs_action"]
    assert "no longer matches table public.b" in health["problem"]
    sink.database.sql(re.findall(r"SELECT [^;]*;", health["hint"])[-1])
    assert sink.tables_to_repair() == []
    sink.wait_until(healthy=True, needs_action=False)


@pytest.mark.parametrize("guarantee", ["at-least-once", "exactly-once"])
def test_each_cause_stops_only_its_table_until_it_is_mended(db, app, kafka, guarantee):
    guard = "ALTER TABLE b ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY"
    causes = [
        ("ALTER TABLE b OWNER TO {other}", NOT_OWNED, "ALTER TABLE b OWNER TO {team}"),
        ("REASSIGN OWNED BY {team} TO {other}", NOT_OWNED, "REASSIGN OWNED BY {other} TO {team}"),
        ("REVOKE {team} FROM {app}", NOT_OWNED, "GRANT {team} TO {app}"),
        (guard, GUARDED, "ALTER ROLE {app} BYPASSRLS"),
        ("ALTER ROLE {app} NOBYPASSRLS", GUARDED, "ALTER TABLE b NO FORCE ROW LEVEL SECURITY"),
    ]
    sink = create_sink(app, {"delivery.guarantee": guarantee})
    sink.flush()
    worker = sink.worker_pid
    for number, (cause, problem, mend) in enumerate(causes, 1):
        run(db, f"{cause}; INSERT INTO b VALUES (-{number}); INSERT INTO a VALUES ({number})")
        app.notices.clear()
        assert sink.tables_to_repair() == ["b"]
        assert app.notices == [f'WARNING: a stopped table of sink "s" is left out: {problem}']
        assert problems(sink) == {"a": None, "b": problem}
        health = sink.health()
        assert health["needs_action"]
        assert not health["healthy"]
        assert problem in health["problem"]
        assert "set_owner('s'" in health["hint"]
        assert "remove_table('s', 'public.b')" in health["hint"]

        run(db, f"{mend}; INSERT INTO b VALUES ({number})")
        sink.flush()
        assert problems(sink) == {"a": None, "b": None}
    assert ids(kafka, sink, "a") == ids(kafka, sink, "b") == [1, 2, 3, 4, 5]
    assert sink.worker_pid == worker

    run_hint(sink)
    assert set(ids(kafka, sink, "b")) == set(db.column("SELECT id FROM b"))


@pytest.mark.parametrize("envelope", ["upsert", "flat"])
def test_a_gap_outlasts_a_restart_and_the_hint_mends_it(db, app, kafka, envelope):
    db.sql("INSERT INTO b VALUES (1, 0), (2, 0)")
    sink = create_sink(app, {"envelope": envelope, "repair": "manual"})
    sink.flush()
    take_away(db)
    for change in ("DELETE FROM b WHERE id = 1", "UPDATE b SET n = 1", "INSERT INTO b VALUES (3)"):
        db.sql(change)
    sink.flush()
    assert sum("needs repair" in entry["detail"] for entry in sink.view("history")) == 1
    sink.pause_and_wait()
    give_back(db)
    sink.resume()
    assert ids(kafka, sink, "b") == [1, 2]

    run_hint(sink)
    if envelope == "upsert":
        assert_same_rows(mirror.fold(kafka, db.topic("b")).values(), db.rows_as_json("b"))
    else:
        assert ids(kafka, sink, "b") == [1, 2, 2, 3]

    take_away(db)
    db.sql("TRUNCATE b")
    assert sink.tables_to_repair() == ["b"]


def test_what_is_mended_before_anything_is_passed_over_needs_no_repair(db, app, kafka):
    sink = create_sink(app)
    with db.connection.transaction():
        take_away(db)
        db.sql("INSERT INTO b VALUES (1)")
        give_back(db)
    sink.flush()

    take_away(db)
    db.sql("INSERT INTO a VALUES (1); UPDATE b SET n = 1")  # append sends no update
    sink.flush()
    sink.pause_and_wait()
    db.sql("INSERT INTO b VALUES (2)")
    assert NOT_OWNED in sink.health()["problem"]
    give_back(db)
    sink.resume()
    assert ids(kafka, sink, "b") == [1, 2]
    assert sink.tables_to_repair() == []
    sink.wait_until(healthy=True)


def test_a_sink_whose_tables_are_all_stopped_fails_and_loses_nothing(db, app, kafka):
    sink = create_sink(app)
    sink.flush()
    run(
        db,
        """ALTER TABLE a OWNER TO {other}; ALTER TABLE b OWNER TO {other};
           INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)""",
    )
    status = sink.wait_for_failure("no longer owns table public.a")
    assert status["problem"].count("public.a") == 1
    assert "resume_sink('s')" in status["hint"]
    run(db, "REASSIGN OWNED BY {other} TO {app}")
    sink.resume()
    assert ids(kafka, sink, "a") == ids(kafka, sink, "b") == [1]
    assert sink.tables_to_repair() == []


def test_a_scan_is_given_up_and_counts_as_a_gap(db, app, kafka):
    db.sql("INSERT INTO b SELECT generate_series(1, 5000)")
    sink = create_sink(app, {"snapshot.rows.per.second": 10})
    kafka.wait_for_messages(db.topic("b"), 1)
    run(db, "REVOKE {team} FROM {app}")
    assert sink.tables_to_repair() == ["b"]
    assert len(ids(kafka, sink, "b")) < 5000

    run(db, "GRANT {team} TO {app}")
    sink.alter({"snapshot.rows.per.second": 0})
    run_hint(sink)
    assert set(ids(kafka, sink, "b")) == set(range(1, 5001))


def test_a_gap_is_recorded_if_the_worker_ends_within_its_transaction(db, app, kafka):
    run(
        db,
        """CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE moods (mood mood);
           ALTER TABLE moods OWNER TO {app}""",
    )
    sink = create_sink(app, source="a, b, moods")
    sink.flush()
    sink.pause_and_wait()
    run(
        db,
        """REVOKE {team} FROM {app}; INSERT INTO b VALUES (1);
           INSERT INTO a SELECT generate_series(1, 2500); INSERT INTO moods VALUES ('calm')""",
    )

    # The worker reads pg_enum for the last row, so it gets no further than that.
    with db.connect() as holder, holder.transaction():
        holder.execute("LOCK pg_enum")
        sink.resume()
        kafka.wait_for_messages(db.topic("a"), 1)
        run(db, "GRANT {team} TO {app}")
        db.sql("SELECT pg_terminate_backend(%s, 60000)", [sink.worker_pid])
    assert sink.tables_to_repair() == ["b"]


def test_no_row_is_read_again_from_a_table_that_stops_meanwhile(db, app, kafka):
    db.sql("ALTER TABLE b ADD doc text, ALTER doc SET STORAGE EXTERNAL")
    db.sql("INSERT INTO b VALUES (1, 0, repeat('x', 9000))")
    sink = create_sink(app, UPSERT | {"on.error": "dead-letter"})
    sink.flush()
    sink.pause_and_wait()
    db.sql("UPDATE b SET n = 1")
    db.sql("ALTER TABLE b ALTER n TYPE int USING n + 0")  # the update's large value is gone
    with db.connect() as holder, holder.transaction():
        holder.execute(f"ALTER TABLE b OWNER TO {db.name}_other")
        sink.resume()
        sink.wait_until(problem=lambda problem: "waiting for a lock" in (problem or ""))
    assert sink.dead_letters() == []
    assert [row["n"] for row in kafka.read_committed(db.topic("b"))] == [0]
    assert any("passed over" in entry["detail"] for entry in sink.view("history"))


def test_a_replay_that_waits_in_the_wal_is_passed_over(db, app, kafka):
    kafka.create_topic(db.topic("b"), 1, {"max.message.bytes": 2000})
    db.sql("ALTER TABLE b ADD doc text; INSERT INTO b VALUES (1, 0, ''), (2, 0, repeat('x', 5000))")
    sink = create_sink(app, {"on.error": "dead-letter"})
    assert len(sink.dead_letters()) == 1

    take_away(db)
    assert app.value("SELECT kafka_sink.replay_dead_letters('s')") == 0
    give_back(db)
    sink.pause_and_wait()
    assert app.value("SELECT kafka_sink.replay_dead_letters('s')") == 1
    take_away(db)
    sink.resume()
    assert sink.tables_to_repair() == ["b"]
    assert len(sink.dead_letters()) == 1
    assert ids(kafka, sink, "b") == [1]


def test_a_sink_can_be_managed_while_a_table_is_stopped(db, app, kafka):
    run(db, "CREATE TABLE c (id int PRIMARY KEY); ALTER TABLE c OWNER TO {app}")
    db.sql("INSERT INTO a VALUES (1); INSERT INTO b VALUES (1); INSERT INTO c VALUES (1)")
    sink = create_sink(app, UPSERT)
    sink.flush()
    take_away(db)
    sink.alter({"linger.ms": 1})
    app.sql("SELECT kafka_sink.add_table('s', 'c')")
    findings = [row for row in sink.validate() if row["level"] == "error"]
    assert [(row["object"], row["problem"]) for row in findings] == [("public.b", NOT_OWNED)]

    for function, rows in [("preview", 2), ("verify", 2), ("snapshot", 1), ("resync", 1)]:
        assert sink.tables_to_repair() == []
        app.notices.clear()
        assert len(app.rows(f"SELECT * FROM kafka_sink.{function}('s')")) == rows
        assert sum(NOT_OWNED in notice for notice in app.notices) == 1
        if function != "resync":
            assert app.error(f"SELECT * FROM kafka_sink.{function}('s', 'b')").sqlstate == "42501"
    causes = {table["source"]: table["repair_cause"] for table in sink.view("tables")}
    assert [table for table, cause in causes.items() if "stopped" in cause] == ["b"]
    sink.flush()
    assert ids(kafka, sink, "b") == ids(kafka, sink, "c")[:1] == [1]

    assert sink.verify(repair=True) == [(0, 0, 0)] * 2
    app.sql("SELECT kafka_sink.remove_table('s', 'b')")
    sink.wait_until(healthy=True, needs_action=False)


def test_a_stopped_child_that_is_removed_does_not_go_to_its_parent(db, app, kafka):
    run(db, "CREATE TABLE low (ssn text) INHERITS (a); ALTER TABLE low OWNER TO {app}")
    sink = create_sink(app, source="a, low")
    sink.flush()
    sink.pause_and_wait()
    db.sql("INSERT INTO low VALUES (1)")
    run(db, "ALTER TABLE low OWNER TO {other}; INSERT INTO low VALUES (2)")
    app.sql("SELECT kafka_sink.remove_table('s', 'low')")
    db.sql("INSERT INTO a VALUES (3)")
    sink.resume()
    assert (ids(kafka, sink, "a"), ids(kafka, sink, "low")) == ([3], [1])
