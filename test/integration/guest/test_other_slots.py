"""Other readers of the WAL never stop, and those that use pgoutput get nothing of ours."""

import pytest
from psycopg.types.json import Jsonb

from rig import EXACTLY_ONCE, Connect, assert_same_rows, wait_for
from rig.replication import (
    PUBLICATION,
    QUICK_SUBSCRIPTIONS,
    Subscription,
    create_slot,
    publish_all_tables,
    read_pgoutput,
)

SECRET = "Xq7-inline"
TABLES = "CREATE TABLE t (id int PRIMARY KEY, body text); CREATE TABLE u (id int PRIMARY KEY)"


def use_the_extension(db, kafka):
    """Writes to each of the extension's stored relations."""
    options = {
        "on.error": "dead-letter",
        "topic.config.max.message.bytes": 10_000,
        "ssl.key.password": SECRET,
        "schema.changes.topic": db.topic("ddl"),
    }
    sink = db.create_sink("t", EXACTLY_ONCE | options | {"envelope": "upsert"}, name="first")
    db.sql("INSERT INTO t VALUES (2, repeat('x', 20000))")
    db.sql("SELECT kafka_sink.emit('first', %s, 'mail'::text)", [db.topic("mail")])
    db.sql("SELECT kafka_sink.add_table('first', 'u', %s)", [Jsonb({"topic": db.topic("u")})])
    db.sql("CREATE INDEX ON t (id); COMMENT ON COLUMN t.body IS 'text'; TRUNCATE u")
    assert [letter["status"] for letter in sink.dead_letters()] == ["open"]
    db.sql("SELECT kafka_sink.replay_dead_letters('first')")
    db.sql("SELECT kafka_sink.remove_table('first', 'u')")
    db.sql("SELECT kafka_sink.rename_sink('first', 'second')")
    db.sink("second").alter({"ssl.key.password": SECRET * 2})
    db.sink("second").flush()
    assert [message.value for message in kafka.read(db.topic("mail"))] == [b"mail"]


@pytest.mark.timeout(900)
def test_subscribers_and_debezium_go_on_from_installing_to_uninstalling(
    new_postgres, kafka, scratch
):
    server = new_postgres(QUICK_SUBSCRIPTIONS)
    db = server.create_database(extension=False)
    with Connect(scratch / db.name, kafka) as connect:
        connect.start()
        db.sql(TABLES)
        publish_all_tables(db)
        copies = [server.create_database(extension=has) for has in (False, True, False)]
        for copy in copies:
            copy.sql(TABLES)
        *current, behind = subscriptions = [Subscription(db, copy) for copy in copies]
        behind.disable()
        create_slot(db, "raw")
        create_slot(db, "other_plugin", "test_decoding")
        prefix = db.topic("debezium")
        settings = {"publication.name": PUBLICATION, "publication.autocreate.mode": "disabled"}
        debezium = connect.debezium(db, prefix, settings)
        debezium.wait_until_streaming()

        db.sql("CREATE EXTENSION kafka_sink; INSERT INTO t VALUES (1, 'installed')")
        use_the_extension(db, kafka)
        for subscription in current:
            subscription.alter("REFRESH PUBLICATION")
            subscription.catch_up()
            assert subscription.tables() == ["t", "u"]
        assert copies[1].rows("TABLE kafka_sink.sinks") == []

        db.sql("BEGIN; SELECT kafka_sink.drop_sink('second'); DROP EXTENSION kafka_sink; COMMIT")
        db.sql("INSERT INTO t VALUES (3, 'gone')")
        behind.alter("ENABLE")
        for subscription in subscriptions:
            subscription.catch_up()
            assert_same_rows(subscription.subscriber.rows_as_json("t"), db.rows_as_json("t"))
        messages = kafka.wait_for_messages(f"{prefix}.public.t", 3)
        assert [message.json()["after"]["id"] for message in messages] == [1, 2, 3]
        debezium.check()
        assert {name for name in kafka.topics() if name.startswith(prefix)} == {
            f"{prefix}.public.t"
        }

    # Begin, commit, relation, insert and truncate.
    raw = read_pgoutput(db, "raw")
    assert {message[:1] for message in raw} == {b"B", b"C", b"R", b"I", b"T"}
    assert [message[:1] for message in raw].count(b"I") == 3
    assert not any(b"kafka_sink" in message for message in raw)
    decoded = db.column("SELECT data FROM pg_logical_slot_get_changes('other_plugin', NULL, NULL)")
    assert "'gone'" in decoded[-2]
    assert not any(SECRET in line for line in decoded)


def test_uninstalling_with_sinks_leaves_nothing(db):
    def objects():
        catalogs = [
            "pg_class",
            "pg_foreign_server",
            "pg_user_mapping",
            "pg_proc",
            "pg_event_trigger",
        ]
        return [db.column(f"SELECT oid FROM {catalog} ORDER BY 1") for catalog in catalogs]

    db.sql(f"DROP EXTENSION kafka_sink; {TABLES}")
    before = objects()
    db.sql("CREATE EXTENSION kafka_sink")
    db.create_sink("public.*", {"ssl.key.password": SECRET})
    db.sql("DROP EXTENSION kafka_sink")
    assert objects() == before
    assert db.slot_names() == []


def test_uninstalling_gets_past_a_worker_that_waits_for_its_dropped_sink(db):
    db.create_orders(rows=1000)
    sink = db.create_sink("orders", {"snapshot.rows.per.second": 10})
    worker = sink.wait_until(state="snapshotting")["worker_pid"]
    with db.connect() as connection, connection.transaction():
        connection.execute("SELECT kafka_sink.drop_sink('orders')")
        # By then the worker has looked for a deadlock, and would not look again.
        waited = "SELECT FROM pg_locks WHERE pid = %s AND waitstart < now() - interval '0.3 s'"
        wait_for(lambda: db.rows(waited, [worker]))
        connection.execute("DROP EXTENSION kafka_sink")
    assert db.slot_names() == []


def test_a_job_that_refreshes_every_materialized_view_loses_nothing(new_postgres, kafka):
    db = new_postgres().create_database()
    db.create_orders(rows=3)
    sink = db.create_sink("orders", EXACTLY_ONCE)
    sink.flush()
    names = db.column("SELECT format('%I.%I', schemaname, matviewname) FROM pg_matviews")
    assert names
    for name in names:
        db.sql(f"REFRESH MATERIALIZED VIEW {name}; REFRESH MATERIALIZED VIEW {name} WITH NO DATA")
    db.sql("VACUUM FULL " + ", ".join(names))

    # Where the library is not preloaded, it is too late to skip the statement.
    db.server.restart(settings={"shared_preload_libraries": ""})
    assert "cannot refresh" in db.error(f"REFRESH MATERIALIZED VIEW {names[0]}").message_primary
    db.server.restart(settings={"shared_preload_libraries": "kafka_sink"})
    db.insert("orders")
    sink.flush()
    assert kafka.read_committed(sink.topic) == db.rows_as_json("orders")


def test_a_secret_is_in_no_file_but_that_of_the_user_mappings(db):
    db.create_orders()
    sink = db.create_sink("orders", {"ssl.key.password": SECRET})
    sink.alter({"linger.ms": 1})
    sink.flush()
    db.sql("ANALYZE kafka_sink_internal.sink_definition; CHECKPOINT")
    folder = db.value("SELECT oid::text FROM pg_database WHERE datname = current_database()")
    files = (db.server.data / "base" / folder).glob("[0-9]*")
    holders = {file.name for file in files if SECRET.encode() in file.read_bytes()}
    assert holders == {db.value("SELECT pg_relation_filenode('pg_user_mapping')::text")}
