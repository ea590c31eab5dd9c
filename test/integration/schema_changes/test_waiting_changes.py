"""The changes of a stopped table that is no mirror wait, and are sent once it is mended."""

import json
import signal
from decimal import Decimal

import pytest

from rig import wait_for
from torture.stop_points import StopPoints

EXACTLY_ONCE = {"delivery.guarantee": "exactly-once"}
DROP = "ALTER TABLE t DROP region"
ADD = "ALTER TABLE t ADD region text DEFAULT 'eu'"


def create_sink(db, options=None, columns="", source="t, other"):
    db.sql(
        f"""CREATE TABLE IF NOT EXISTS t (id int PRIMARY KEY, region text DEFAULT 'eu' {columns});
            CREATE TABLE other (id int PRIMARY KEY, region text DEFAULT 'eu')"""
    )
    defaults = {"topic": db.topic("{table}"), "topic.partitions": 1, "key.column": "region"}
    sink = db.create_sink(source, defaults | (options or {}), name="s")
    sink.flush()
    return sink


def values(kafka, sink, table="t"):
    sink.flush()
    return kafka.read_committed(sink.database.topic(table))


def ids(kafka, sink, table="t"):
    return [row["id"] for row in values(kafka, sink, table)]


def statuses(sink):
    return [dead_letter["status"] for dead_letter in sink.dead_letters()]


def assert_caught_up(sink):
    assert sink.dead_letters() == []
    assert sink.tables_to_repair() == []
    sink.wait_until(healthy=True, needs_action=False)


def test_rows_wait_alone_and_are_no_bad_records(db, kafka):
    sink = create_sink(db, {"dlq.topic": db.topic("dlq"), "on.error": "dead-letter"})
    db.sql("INSERT INTO t VALUES (1)")
    db.sql(DROP)
    db.sql("INSERT INTO t VALUES (2), (3); INSERT INTO other VALUES (1)")
    assert (ids(kafka, sink), ids(kafka, sink, "other")) == ([1], [1])
    assert not sink.health()["healthy"]
    assert db.value("SELECT kafka_sink.replay_dead_letters('s')") == 0
    assert db.value("SELECT kafka_sink.discard_dead_letters('s')") == 0
    assert statuses(sink) == ["waiting", "waiting"]

    db.sql(f"{ADD}; INSERT INTO t VALUES (4, 'us')")
    assert [(row["id"], row["region"]) for row in values(kafka, sink)] == [
        (1, "eu"),
        (2, "eu"),
        (3, "eu"),
        (4, "us"),
    ]
    assert_caught_up(sink)
    assert db.value("SELECT dead_letters_total FROM kafka_sink.sink_metrics") == 0
    assert db.topic("dlq") not in kafka.topics() or kafka.read(db.topic("dlq")) == []


@pytest.mark.parametrize("is_late", [False, True], ids=["streaming", "decoded late"])
def test_events_are_those_that_an_unstopped_sink_sends(db, kafka, is_late):
    """A twin column takes over in two transactions, in a table with partitions of other layouts."""
    db.sql(
        """CREATE TABLE t (id int PRIMARY KEY, region text, twin text, doc text, n numeric[])
               PARTITION BY RANGE (id);
           CREATE TABLE low (n numeric[], doc text, twin text, region text, id int NOT NULL);
           ALTER TABLE low ALTER doc SET STORAGE EXTERNAL;
           ALTER TABLE t ATTACH PARTITION low DEFAULT;
           INSERT INTO t VALUES (1, 'eu', 'eu', repeat('x', 9000))"""
    )
    options = {"envelope": "debezium", "skipped.operations": "none", "snapshot": "never"}
    sink = create_sink(db, options | {"filter": "id < 100"})
    reference = db.create_sink(
        "t",
        options | {"filter": "id < 100", "key.column": "twin", "topic.partitions": 1},
        name="reference",
    )
    reference.flush()
    if is_late:
        sink.pause_and_wait()
    db.sql(DROP)
    for change in (
        "INSERT INTO t VALUES (2, 'us', 'é', '{1.50,NULL}'), (100, 'us', '', NULL)",
        "UPDATE t SET n = '{7}' WHERE id = 1",
        "UPDATE t SET twin = 'eu' WHERE id = 2",
        "UPDATE t SET id = CASE id WHEN 2 THEN 200 ELSE 3 END WHERE id > 1",
        "DELETE FROM t WHERE id = 3",
        "TRUNCATE t",
    ):
        db.sql(change)
        reference.flush()
    if not is_late:
        assert set(statuses(sink)) == {"waiting"}
    db.sql("ALTER TABLE t RENAME twin TO region; INSERT INTO t VALUES (4, 'eu')")
    sink.resume()

    def events(topic):
        text = [message.value and message.value.decode() for message in kafka.read(topic)]
        parsed = [value and json.loads(value.replace('"twin"', '"region"')) for value in text]
        payloads = [value and value.get("payload", value) for value in parsed]
        return [
            event
            and [event.get(part) for part in ("op", "before", "after")]
            + [event["source"][part] for part in ("txId", "lsn", "ts_ms")]
            for event in payloads
        ]

    sink.flush()
    reference.flush()
    assert len(events(db.topic("t"))) >= 9
    assert events(db.topic("t")) == events(reference.topic)
    assert sink.dead_letters() == []


def test_a_change_of_options_mends_it_and_hidden_columns_stay_hidden(db, kafka):
    sink = create_sink(db, {"columns.exclude": "ssn"}, ", ssn text, pin text, price numeric")
    db.sql(DROP)
    db.sql("INSERT INTO t VALUES (1, 'secret', '1234', 1.50), (2, 'secret', '1234', 0)")
    assert statuses(sink) == ["waiting", "waiting"]
    stored = db.column("SELECT new_row FROM kafka_sink_internal.dead_letter")
    assert all(b"1234" in row and b"secret" not in row for row in stored)

    sink.alter({"columns.exclude": "pin"})
    db.sql(
        """SELECT kafka_sink.alter_table('s', 't', '{"key.column": "id", "filter": "price > 0"}');
           INSERT INTO t VALUES (3, 'open', '1234', 1)"""
    )
    assert values(kafka, sink) == [
        {"id": 1, "price": Decimal("1.50")},
        {"id": 3, "ssn": "open", "price": 1},
    ]
    assert_caught_up(sink)


def test_what_cannot_be_sent_even_then_is_an_open_dead_letter(db, kafka):
    sink = create_sink(db, {"envelope": "flat", "key.column": None}, ", n text")
    db.sql("""SELECT kafka_sink.alter_table('s', 't', '{"filter": "n <> ''0''"}')""")
    db.sql("ALTER TABLE t ALTER n TYPE json USING n::json")
    db.sql("""INSERT INTO t VALUES (1, 'eu', '"one"'), (2, 'eu', '2')""")
    db.sql("ALTER TABLE t ALTER n TYPE int USING 1")
    assert ids(kafka, sink) == [2]
    [dead_letter] = sink.dead_letters()
    assert (dead_letter["status"], dead_letter["error_type"]) == ("open", "SCHEMA_MISMATCH")
    assert "no longer fits the table" in dead_letter["error"]
    assert "have become dead letters" in sink.health()["problem"]

    db.sql("ALTER TABLE t DROP n; INSERT INTO t VALUES (3)")
    assert statuses(sink) == ["open", "waiting"]
    db.sql("DROP TABLE t")
    assert statuses(sink) == ["open", "open"]


def test_a_change_that_is_set_aside_loses_its_hidden_columns(db, kafka):
    """The filter needs "pin" while the change waits."""
    options = {"columns": "id, region, n", "filter": "pin <> ''"}
    sink = create_sink(db, options, ", pin text, ssn text, n text", source="t")
    db.sql(DROP)
    db.sql("INSERT INTO t VALUES (1, 'secret', 'secret', 'one'), (2, 'secret', 'secret', '2')")
    db.sql("ALTER TABLE t ALTER n TYPE int USING 1")
    db.sql(ADD)
    assert ids(kafka, sink) == [2]
    [stored] = db.column("SELECT new_row FROM kafka_sink.dead_letter_archive")
    assert b"one" in stored
    assert b"secret" not in stored

    db.sql("ALTER TABLE t ALTER n TYPE text")
    sink.alter({"columns": None})
    assert db.value("SELECT kafka_sink.replay_dead_letters('s')") == 1
    replayed = values(kafka, sink)[-1]
    assert (replayed["n"], replayed["pin"], replayed["ssn"]) == ("one", None, None)


def test_a_row_from_before_a_required_column_does_not_stop_the_sink(db, kafka):
    sink = create_sink(db, {"envelope": "debezium"})
    db.sql(DROP)
    db.sql("INSERT INTO t VALUES (1)")
    db.sql("ALTER TABLE t ADD region serial; INSERT INTO t VALUES (2)")
    assert len(values(kafka, sink)) == 1
    [dead_letter] = sink.dead_letters()
    assert 'lacks the value of column "region"' in dead_letter["error"]
    assert sink.tables_to_repair() == ["t"]


def test_the_identity_that_a_filter_needs_is_not_given_back_meanwhile(db, kafka):
    options = {"envelope": "flat", "key.column": "id", "filter": "region = 'eu'"}
    sink = create_sink(db, options, ", twin text")
    db.sql("INSERT INTO t VALUES (1, 'eu', 'eu')")
    for statement in (DROP, "DELETE FROM t", "ALTER TABLE t RENAME twin TO region"):
        db.sql(statement)
    assert ids(kafka, sink) == [1, 1]
    assert_caught_up(sink)


def test_an_update_whose_old_key_is_not_in_the_wal_is_named(db, kafka):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, twin int, at timestamptz DEFAULT now())")
    sink = create_sink(
        db, {"envelope": "flat", "key.column": "id", "timestamp.column": "at"}, source="t"
    )
    db.sql("INSERT INTO t VALUES (1, 10); ALTER TABLE t DROP at")
    sink.flush()
    db.sql("UPDATE t SET twin = 11; INSERT INTO t VALUES (2, 20)")
    sink.alter({"key.column": "twin"})
    db.sql("ALTER TABLE t ADD at timestamptz DEFAULT now()")
    assert ids(kafka, sink) == [1, 2]
    [dead_letter] = sink.dead_letters()
    assert 'lacks the old value of column "twin"' in dead_letter["error"]
    assert sink.tables_to_repair() == ["t"]


def test_nothing_is_kept_of_a_table_that_the_owner_may_not_read(db, kafka):
    app = db.create_role("app")
    db.sql(f"GRANT USAGE ON FOREIGN DATA WRAPPER kafka_sink TO {app.role}")
    db.sql(f"GRANT CREATE ON SCHEMA public TO {app.role}")
    sink = create_sink(app)
    db.sql(f"{DROP}; INSERT INTO t VALUES (1)")
    assert statuses(sink) == ["waiting"]
    db.sql(f"ALTER TABLE t OWNER TO CURRENT_USER; {ADD}; INSERT INTO t VALUES (2)")
    assert statuses(sink) == ["waiting"]
    db.sql(f"ALTER TABLE t OWNER TO {app.role}")
    assert ids(kafka, sink) == [1]
    assert sink.tables_to_repair() == ["t"]


@pytest.mark.parametrize("envelope", ["append", "upsert"])
def test_a_type_that_grows_too_deep_stops_only_its_table(db, kafka, envelope):
    db.sql("CREATE DOMAIN level_1 AS int; CREATE TYPE nest AS (a int)")
    for level in range(2, 33):
        db.sql(f"CREATE TYPE level_{level} AS (a level_{level - 1})")
    sink = create_sink(db, {"envelope": envelope, "key.column": None}, ", v nest")
    db.sql("ALTER TYPE nest ADD ATTRIBUTE deep level_32")
    db.sql("INSERT INTO t VALUES (1); INSERT INTO other VALUES (1)")
    assert ids(kafka, sink, "other") == [1]
    assert "nested too deeply" in sink.health()["problem"]
    db.sql("ALTER TYPE nest DROP ATTRIBUTE deep")
    assert ids(kafka, sink) == [1]
    assert_caught_up(sink)


def test_a_scan_starts_again(db, kafka):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, region text)")
    sink = create_sink(db, {"snapshot.rows.per.second": 10}, source="other")
    db.sql("INSERT INTO t SELECT generate_series(1, 5000), 'eu'")
    db.sql("SELECT kafka_sink.add_table('s', 't')")
    kafka.wait_for_messages(db.topic("t"), 1)
    db.sql(DROP)
    assert len(ids(kafka, sink)) < 5000
    sink.alter({"snapshot.rows.per.second": 0})
    assert statuses(sink) == ["waiting"]
    db.sql(ADD)
    assert set(ids(kafka, sink)) == set(range(1, 5001))
    assert_caught_up(sink)


@pytest.mark.parametrize("snapshot", [False, True])
def test_changes_go_on_waiting_after_a_resync(db, kafka, snapshot):
    sink = create_sink(db, {"envelope": "flat", "key.column": "id", "filter": "region = 'eu'"})
    db.sql("ALTER TABLE t ADD twin text DEFAULT 'eu'")
    db.sql(DROP)
    db.sql("INSERT INTO t VALUES (1)")
    sink.flush()
    sink.resync(snapshot=snapshot)
    db.sql("INSERT INTO t VALUES (2)")
    db.sql("DELETE FROM t WHERE id = 2")
    sink.flush()
    db.sql("ALTER TABLE t RENAME twin TO region")
    sent = ids(kafka, sink)
    assert sent.count(2) == 2
    assert sent.count(1) == (2 if snapshot else 1)
    assert sink.dead_letters() == []


def test_order_is_kept_under_load_while_writers_are_killed(db, kafka):
    db.sql("CREATE TABLE t (id serial PRIMARY KEY, region text DEFAULT 'eu')")
    sink = create_sink(db, EXACTLY_ONCE | {"flush.batch.size": 50})
    with db.inserting("t"):
        for _ in range(2):
            db.sql(DROP)
            wait_for(lambda: len(sink.view("dead_letters")) > 100, "changes to wait")
            sink.kill_writer()
            db.sql(ADD)
            sink.flush()
            sink.kill_writer()
    assert ids(kafka, sink) == db.column("SELECT id FROM t ORDER BY id")
    assert_caught_up(sink)


@pytest.mark.parametrize(
    "point",
    [
        "worker-before-forget-waiting",
        pytest.param("worker-before-end-epoch", marks=pytest.mark.slow),
        pytest.param("after-commit", marks=pytest.mark.slow),
        pytest.param("worker-after-confirm", marks=pytest.mark.slow),
    ],
)
def test_each_change_is_sent_once_whatever_crashes(new_postgres, kafka, point):
    server = new_postgres(start=False)
    stop_points = StopPoints(server)
    server.start()
    db = server.create_database()
    sink = create_sink(db, EXACTLY_ONCE)

    def crash_after(statements):
        stop_points.arm(point)
        db.sql(statements)
        process = wait_for(lambda: stop_points.caught(point), point)
        if point.startswith("worker"):
            server.crash(process.pid)
        else:
            process.send(signal.SIGKILL)

    db.sql(DROP)
    writes = "INSERT INTO t SELECT generate_series(1, 3000); INSERT INTO other VALUES (1)"
    if point == "worker-before-forget-waiting":
        db.sql(writes)
    else:
        crash_after(writes)
    sink.flush()
    crash_after(ADD)
    db.sql("INSERT INTO t VALUES (3001)")
    assert (ids(kafka, sink), ids(kafka, sink, "other")) == (list(range(1, 3002)), [1])
    assert_caught_up(sink)


def test_health_names_the_changes_that_waited_for_a_replaced_table(db):
    sink = create_sink(db)
    db.sql(DROP)
    db.sql("INSERT INTO t VALUES (1)")
    sink.flush()
    db.sql("ALTER TABLE t RENAME TO t_old; CREATE TABLE t (LIKE other INCLUDING ALL)")
    sink.flush()
    assert statuses(sink) == ["open"]
    health = sink.health()
    assert not health["healthy"]
    assert "waited for an earlier table" in health["problem"]
