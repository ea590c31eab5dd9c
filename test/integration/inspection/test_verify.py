"""verify() finds where a keyed topic differs from its table, and its repair mends that."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig import assert_same_rows, mirror, wait_for

UPSERT = {"envelope": "upsert", "topic.partitions": 1, "repair": "manual"}
TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text, at timestamptz DEFAULT '2024-05-01 00:00Z')"


def verify(db, *, repair=False, name="t"):
    return db.sink(name).verify(repair=repair)[0]


def plant(kafka, topic, messages):
    producer = kafka.producer()
    for key, row in messages.items():
        producer.produce(topic, key=str(key), value=row and json.dumps(row), partition=0)
    assert producer.flush(30) == 0


def test_planted_faults_are_found_and_mended_under_load(db, kafka):
    db.sql(f"{TABLE}; INSERT INTO t SELECT g, 'v' FROM generate_series(1, 3000) g")
    sink = db.create_sink("t", UPSERT | {"delivery.guarantee": "exactly-once"})
    assert verify(db) == (0, 0, 0)

    plant(kafka, sink.topic, {1: None, 2: {"id": 2, "v": "old"}, 9999: {"id": 9999}})
    churn = """
        UPDATE t SET v = md5(v) WHERE id = (SELECT 100 + (random() * 900)::int);
        DELETE FROM t WHERE id = (SELECT 1000 + (random() * 50)::int);
        INSERT INTO t VALUES (1000 + (random() * 50)::int, 'back') ON CONFLICT DO NOTHING
    """
    with db.repeating(churn):
        assert verify(db) == (1, 1, 1)
        assert verify(db, repair=True) == (1, 1, 1)
        assert verify(db) == (0, 0, 0)
    sink.flush()
    assert_same_rows(mirror.fold(kafka, sink.topic).values(), db.rows_as_json("t"))


def test_messages_behind_an_open_transaction_are_waited_for(db, kafka, topic):
    db.sql(f"{TABLE}; INSERT INTO t VALUES (1, 'old')")
    sink = db.create_sink("t", UPSERT)
    sink.flush()
    other = kafka.producer({"transactional.id": topic})
    other.init_transactions(60)
    other.begin_transaction()
    other.produce(sink.topic, key="9", value="{}")
    assert other.flush(30) == 0
    db.sql("UPDATE t SET v = 'new'")
    epoch = sink.flush()

    with db.connect() as verifier, ThreadPoolExecutor(1) as pool:
        found = pool.submit(verifier.execute, "SELECT * FROM kafka_sink.verify('t')")
        wait_for(lambda: sink.stats()["last_committed_epoch"] >= epoch + 4, "the topic's mark")
        other.abort_transaction(60)
        assert found.result().fetchall() == [("t", 0, 0, 0)]


def test_a_key_that_comes_alive_before_the_repair_commits_is_not_deleted(db, kafka):
    db.sql(f"{TABLE}; INSERT INTO t VALUES (1, 'first')")
    sink = db.create_sink("t", UPSERT)
    sink.flush()
    plant(kafka, sink.topic, {1: {"id": 1}, 5: {"id": 5}, 6: {"id": 6}})
    with db.connect() as repairer, repairer.transaction():
        found = repairer.execute("SELECT * FROM kafka_sink.verify('t', repair => true)").fetchall()
        assert found == [("t", 0, 1, 2)]
        db.sql("INSERT INTO t VALUES (5, 'alive'); UPDATE t SET v = 'second' WHERE id = 1")
    sink.flush()
    sent = [(m.key, m.value and m.json()["v"]) for m in kafka.read(sink.topic)[4:]]
    assert sent == [(b"5", "alive"), (b"1", "second"), (b"6", None)]


def test_a_writer_that_has_not_watched_deletes_nothing_and_asks_for_another_repair(db, kafka):
    db.sql(TABLE)
    sink = db.create_sink("t", UPSERT)
    db.sql("INSERT INTO t VALUES (5, 'gone'); TRUNCATE t")
    with db.connect() as repairer, repairer.transaction():
        repairer.execute("SELECT * FROM kafka_sink.verify('t', repair => true)")
        db.sql("INSERT INTO t VALUES (5, 'alive')")
        sink.flush()
        sink.kill_writer()
        sink.wait_until(restarts=1, state="streaming")
    assert sink.tables_to_repair()
    assert all(message.value for message in kafka.read(sink.topic))
    assert verify(db, repair=True) == (0, 0, 0)
    assert not sink.tables_to_repair()


@pytest.mark.parametrize(
    ("envelope", "format_name"),
    [
        ("upsert", "json"),
        ("upsert", "csv"),
        ("upsert", "protobuf"),
        ("debezium", "json"),
        ("debezium", "avro"),
        ("change-event", "avro"),
        ("flat", "json"),
    ],
)
def test_repair_after_changes_that_made_no_events(db, kafka, registry, envelope, format_name):
    db.sql("""
        CREATE TABLE t (id int PRIMARY KEY, v text, at timestamptz DEFAULT now())
            PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
        CREATE TABLE mid PARTITION OF t FOR VALUES FROM (10) TO (20);
        CREATE TABLE high (at timestamptz, v text, id int NOT NULL);
        INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (11, 'd');
        INSERT INTO high VALUES (now(), 'e', 21), (now(), 'f', 22), (now(), 'g', 23);
        ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (20) TO (30)
    """)
    options = {"envelope": envelope, "topic.config.cleanup.policy": "compact", "repair": "manual"}
    sink = db.create_sink("t", registry.options(format_name) | options | {"snapshot": "never"})
    db.sql("UPDATE t SET v = v WHERE id < 20; DELETE FROM t WHERE id = 3")
    assert verify(db) == (3, 0, 0)

    db.sql("TRUNCATE mid; ALTER TABLE t ALTER v TYPE text USING upper(v)")
    assert sink.tables_to_repair()
    assert verify(db, repair=True) == (3, 2, 1)
    assert not sink.tables_to_repair()
    assert verify(db) == (0, 0, 0)
    if format_name != "csv":
        db.sql("ALTER TABLE t ADD unset int")
        assert verify(db) == (0, 0, 0)


def test_after_repair_the_topic_has_a_new_default_and_a_new_type(db, kafka):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, amt int)")
    sink = db.create_sink("t", UPSERT)
    db.sql("INSERT INTO t VALUES (1, 250), (2, 100)")
    db.sql("ALTER TABLE t ADD cur text NOT NULL DEFAULT 'EUR'")
    db.sql("BEGIN; TRUNCATE t; INSERT INTO t VALUES (1, 250); COMMIT")
    db.sql("ALTER TABLE t ALTER amt TYPE numeric(9,2) USING amt / 100.0")
    db.sql(sink.wait_until(needs_action=True)["hint"])
    sink.flush()
    assert list(mirror.fold(kafka, sink.topic)) == [b"1"]
    assert b'{"id":1,"amt":2.50,"cur":"EUR"}' in [m.value for m in kafka.read(sink.topic)]


def test_what_cannot_be_verified_or_repaired_is_refused(db):
    db.sql(f"{TABLE}; CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO t VALUES (1)")
    repair = "SELECT * FROM kafka_sink.verify(%s, repair => true)"
    db.create_sink("t", name="log")
    assert "nothing to verify" in db.error(repair, ["log"]).message_primary
    db.create_sink("t", {"envelope": "flat"}, name="events")
    assert "is not compacted" in db.error(repair, ["events"]).message_primary
    db.create_sink("t, u", UPSERT | {"key.require.unique": False}, name="both")
    assert "is another table's too" in db.error(repair, ["both"]).message_primary
    written = "BEGIN; DELETE FROM u; SELECT txid_current(); SELECT kafka_sink.verify('events')"
    assert "has written" in db.error(written).message_primary


def test_a_repair_is_refused_on_a_topic_that_an_outbox_table_has_chosen(db):
    db.sql(f"{TABLE}; INSERT INTO t VALUES (1); CREATE TABLE outbox (kind text, k text)")
    db.create_sink("t", UPSERT).flush()
    routing = {"topic": db.topic("{topic}"), "topic.column": "kind", "key.column": "k"}
    outbox = db.create_sink("outbox", routing)
    db.sql("INSERT INTO outbox VALUES ('t', 'live')")
    outbox.flush()
    error = db.error("SELECT kafka_sink.verify('t', repair => true)")
    assert "is another table's too" in error.message_primary


def test_a_repair_deletes_no_orphan_that_a_partition_has_brought_back(db, kafka):
    db.sql("""
        CREATE TABLE t (id int PRIMARY KEY) PARTITION BY LIST (id);
        CREATE TABLE one PARTITION OF t FOR VALUES IN (1)
    """)
    sink = db.create_sink("t", UPSERT)
    db.sql("INSERT INTO t VALUES (1); ALTER TABLE t DETACH PARTITION one")
    with db.connect() as repairer, repairer.transaction():
        repair = "SELECT orphaned FROM kafka_sink.verify('t', repair => true)"
        assert repairer.execute(repair).fetchall() == [(1,)]
        db.sql("ALTER TABLE t ATTACH PARTITION one FOR VALUES IN (1)")
        sink.flush()
    sink.flush()
    assert mirror.fold(kafka, sink.topic) == {b"1": {"id": 1}}


def test_verify_gives_way_to_ddl_that_stops_the_sink(db):
    """The DDL waits for verify, verify for the scan, and the scan for the DDL."""
    db.create_orders("t", rows=100000)
    db.create_sink("t", UPSERT | {"snapshot.rows.per.second": 100, "delivery.timeout.ms": 20000})
    holds_lock = "SELECT FROM pg_locks WHERE pid = %s AND relation = 't'::regclass"

    with db.connect() as other, ThreadPoolExecutor(1) as pool:
        call = pool.submit(other.execute, "SELECT * FROM kafka_sink.verify('t')")
        wait_for(lambda: db.rows(holds_lock, [other.info.backend_pid]), "verify to begin")
        db.sql("ALTER TABLE t ADD extra int")

        assert "deadlock detected" in str(call.exception())
