"""The update from 0.1.0 stops no other reader of the WAL, and a dump of 0.1.0 restores whole."""

import re
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from rig import Installation, processes, wait_for
from rig.paths import ROOT
from rig.replication import (
    QUICK_SUBSCRIPTIONS,
    Subscription,
    create_slot,
    publish_all_tables,
    read_pgoutput,
)

# The first test to run may have to build the release.
pytestmark = pytest.mark.timeout(900)

UPDATE = "ALTER EXTENSION kafka_sink UPDATE"
TABLE = "CREATE TABLE t (id int PRIMARY KEY, body text)"
RETIRED = "SELECT to_regclass('pg_catalog.kafka_sink_retired') IS NOT NULL"


@pytest.fixture
def server(new_postgres, scratch, topic):
    """Runs the release."""
    installation = Installation(scratch / topic, release="0.1.0")
    settings = QUICK_SUBSCRIPTIONS | {"max_prepared_transactions": 1}
    return new_postgres(settings, installation=installation)


def install_this_build(server):
    server.installation.install_work_tree()
    server.restart()


def test_subscribers_and_slots_go_on_through_the_update_and_the_uninstall(server, kafka):
    db = server.create_database(extension=False)
    lacking, first, last = (server.create_database(extension=has) for has in (False, True, True))
    for each in (db, lacking, first, last):
        each.sql(TABLE)
    publish_all_tables(db)
    create_slot(db, "behind")
    unaware = Subscription(db, lacking)
    unaware.disable()
    # Only the last subscribes to the release's tables, but both get their rows.
    subscriptions = [Subscription(db, first)]
    db.sql("CREATE EXTENSION kafka_sink")
    subscriptions.append(Subscription(db, last))
    sink = db.create_sink("t")
    db.sql("ALTER TABLE t ALTER body SET NOT NULL; INSERT INTO t VALUES (1, 'released')")
    sink.flush()

    # The release has sent its own rows to every slot.  This subscriber is put past those.
    sink.pause_and_wait()
    db.sql("SELECT pg_replication_slot_advance(%s, pg_current_wal_flush_lsn())", [unaware.name])
    install_this_build(server)
    assert "UPDATE first" in db.error("DROP EXTENSION kafka_sink").message_hint

    # One subscriber is updated before its publisher, which goes on publishing its tables.
    first.sql(UPDATE)
    sink.resume()
    db.sql("INSERT INTO t VALUES (2, 'restarted'); COMMENT ON COLUMN t.id IS 'key'")
    sink.flush()
    sink.pause_and_wait()
    for subscription in subscriptions:
        subscription.catch_up()
    db.sql("SELECT pg_replication_slot_advance(%s, pg_current_wal_flush_lsn())", [unaware.name])
    create_slot(db, "from_the_update")

    db.sql(UPDATE)
    last.sql(UPDATE)
    reader = last.create_role("reader", "IN ROLE pg_read_all_data").role
    server.installation.run("pg_dump", server.conninfo(last.name, reader))
    unaware.alter("ENABLE")
    sink.resume()
    db.sql("INSERT INTO t VALUES (3, 'updated'); COMMENT ON COLUMN t.id IS NULL")
    sink.flush()
    assert kafka.read_ids(sink.topic) == [1, 2, 3]
    for subscription in [*subscriptions, unaware]:
        subscription.alter("REFRESH PUBLICATION")
        subscription.catch_up()
        assert subscription.tables() == ["t"]
        assert subscription.subscriber.value("SELECT max(id) FROM t") == 3

    db.sql("BEGIN; SELECT kafka_sink.drop_sink('t'); DROP EXTENSION kafka_sink; COMMIT")
    assert db.value(RETIRED)
    assert "kafka_sink_retired" not in server.installation.run("pg_dump", server.conninfo(db.name))
    db.sql("INSERT INTO t VALUES (4, 'gone')")
    assert b"gone" in read_pgoutput(db, "behind")[-2]
    assert not any(b"kafka_sink" in message for message in read_pgoutput(db, "from_the_update"))


def test_uninstalling_takes_the_retired_table_once_no_slot_needs_it(server):
    db = server.create_database()
    db.sql(TABLE)
    sink = db.create_sink("t")
    install_this_build(server)
    db.sql(UPDATE)
    assert db.value(RETIRED)
    sink.drop()

    def uninstalls():
        db.sql("CREATE EXTENSION IF NOT EXISTS kafka_sink")
        db.sql("DROP EXTENSION kafka_sink")
        return not db.value(RETIRED)

    # Autovacuum may hold a snapshot for a moment.
    wait_for(uninstalls)


def test_a_table_that_the_release_added_in_a_prepared_transaction(server, kafka):
    db = server.create_database()
    db.sql(f"{TABLE}; CREATE TABLE u (id int)")
    sink = db.create_sink("t")
    sink.flush()
    db.sql("BEGIN; SELECT kafka_sink.add_table('t', 'u'); PREPARE TRANSACTION 'adding'")
    install_this_build(server)
    sink.flush()
    db.sql("COMMIT PREPARED 'adding'")
    db.sql("INSERT INTO u VALUES (1)")
    sink.flush()
    assert kafka.read_ids(sink.topic) == [1]


def test_the_update_gives_way_to_a_migration(server):
    db = server.create_database()
    db.sql(f"{TABLE}; CREATE TABLE u (id int)")
    db.create_sink("t, u")
    install_this_build(server)
    with ThreadPoolExecutor() as pool, db.connect() as migration, db.connect() as updater:
        migration.execute("BEGIN; LOCK t, u")
        update = pool.submit(updater.execute, UPDATE)
        wait_for(lambda: db.rows("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        migration.execute("ALTER TABLE t RENAME TO renamed; DROP TABLE u; COMMIT")
        update.result()
    copy = server.create_database(extension=False)
    db.dump_into(copy)
    assert copy.column("SELECT source FROM kafka_sink.sinks") == ["renamed"]
    assert len(copy.rows("TABLE pg_foreign_server")) == 2


def test_a_sink_whose_owner_was_dropped_is_paused(server):
    db = server.create_database()
    owner = db.create_role("owner", "SUPERUSER")
    db.sql(TABLE)
    sink = db.sink(owner.create_sink("t").name)
    owner.close()
    db.sql(f"DROP ROLE {owner.role}")
    install_this_build(server)
    db.sql(UPDATE)
    assert any("its owner was dropped" in notice for notice in db.notices)
    [row] = sink.view("sinks")
    assert (row["owner"], row["paused"]) == (db.role, True)


def test_who_may_create_a_sink_stays_as_it_was(server):
    db = server.create_database()
    allowed = db.create_role("allowed").role
    names = ["create_sink", "add_table", "remove_table", "resync"]
    functions = ", ".join(f"kafka_sink.{name}" for name in names)
    db.sql(f"""REVOKE EXECUTE ON FUNCTION {functions} FROM PUBLIC;
               GRANT EXECUTE ON FUNCTION {functions} TO {allowed}""")
    privileges = f"SELECT DISTINCT proacl::text FROM pg_proc WHERE proname = ANY (ARRAY{names})"
    before = db.value(privileges)
    install_this_build(server)
    db.sql(UPDATE)
    copy = server.create_database(extension=False)
    db.dump_into(copy)
    assert db.value(privileges) == copy.value(privileges) == before


def test_a_source_follows_its_schemas_until_the_update(server):
    db = server.create_database()
    db.sql("CREATE SCHEMA a; CREATE SCHEMA b")
    db.create_sink("a.*, b.*", name="s")
    install_this_build(server)
    db.sql("ALTER SCHEMA a RENAME TO c; DROP SCHEMA b; CREATE TABLE c.t (id int)")
    db.sql(UPDATE)
    db.sql("CREATE SCHEMA b CREATE TABLE t (id int)")
    assert db.column("SELECT source FROM kafka_sink.sinks") == ["b.*, c.*"]
    assert db.column("SELECT source::text FROM kafka_sink.tables ORDER BY 1") == ["b.t", "c.t"]


def test_an_excluded_column_can_be_dropped_only_after_the_update(server, kafka):
    db = server.create_database()
    db.sql(TABLE)
    sink = db.create_sink("t", {"columns.exclude": "body"})
    sink.pause_and_wait()
    db.sql("INSERT INTO t VALUES (1, 'secret'); ALTER TABLE t RENAME body TO other")
    install_this_build(server)
    with pytest.raises(psycopg.Error, match=UPDATE):
        db.sql("ALTER TABLE t DROP other")
    db.sql(UPDATE)
    db.sql("ALTER TABLE t DROP other")
    sink.resume()
    sink.flush()
    assert kafka.read_committed(sink.topic) == [{"id": 1}]


VIEWS = [
    "SELECT name, owner, source, topic, options, created_at FROM kafka_sink.sinks",
    "SELECT name, source::text, topic, key_columns, options FROM kafka_sink.tables",
    "SELECT * FROM kafka_sink.schemas ORDER BY version",
    "SELECT * FROM kafka_sink.dead_letters",
]


def test_a_dump_of_the_release_restores_by_the_documented_steps(server, kafka, registry):
    db = server.create_database()
    db.sql("CREATE TABLE t (gone int, id int PRIMARY KEY, body text, last int)")
    options = {"on.error": "dead-letter", "message.max.bytes": 20_000, "ssl.key.password": "Xq7"}
    sink = db.create_sink("t", options | registry.options("protobuf"))
    db.sql("ALTER TABLE t DROP gone, DROP last; INSERT INTO t VALUES (1, repeat('x', 30000))")
    db.sql("INSERT INTO t VALUES (2, 'small')")
    sink.flush()
    stored = [db.rows(query) for query in VIEWS]
    assert all(stored)
    run = server.installation.run
    script = run("pg_dump", server.conninfo(db.name))
    install_this_build(server)

    def restore(text):
        copy = server.create_database(extension=False)
        run("psql", "--set=ON_ERROR_STOP=1", server.conninfo(copy.name), stdin=text)
        return copy

    with pytest.raises(RuntimeError, match=r"Add VERSION '0\.1\.0' to its CREATE EXTENSION"):
        restore(script)
    [edit] = re.findall(r'^sed "(.*)" dump.sql', (ROOT / "docs/database.md").read_text(), re.M)
    copy = restore(processes.run(["sed", edit], stdin=script))
    copy.sql(UPDATE)
    assert [copy.rows(query) for query in VIEWS] == stored
    assert copy.value("SELECT umoptions FROM pg_user_mapping") == ["ssl.key.password=Xq7"]
    assert copy.slot_names() == []

    # Now it is in a dump of this version.
    again = restore(run("pg_dump", server.conninfo(copy.name)))
    assert [again.rows(query) for query in VIEWS[:3]] == stored[:3]

    sink = copy.sink("t")
    sink.alter({"topic": copy.topic("t"), "message.max.bytes": None})
    sink.resync(snapshot=False)
    assert copy.value("SELECT kafka_sink.replay_dead_letters('t')") == 1
    copy.sql("ALTER TABLE t ADD note text")
    assert [letter["status"] for letter in sink.dead_letters()] == ["replayed"]
    latest = max(sink.view("schemas"), key=lambda version: version["version"])
    assert [column["number"] for column in latest["columns"]] == [2, 3, 5]


def test_a_table_that_stopped_before_the_update_is_still_shown_as_stopped(server, kafka):
    db = server.create_database()
    db.sql(TABLE)
    sink = db.create_sink("t", {"key.column": "body", "topic.partitions": 1})
    sink.flush()
    install_this_build(server)
    db.sql("ALTER TABLE t DROP body")
    db.sql("INSERT INTO t VALUES (1)")
    sink.flush()

    db.sql(UPDATE)
    assert "that table is stopped" in sink.health()["problem"]
    db.sql("ALTER TABLE t ADD body text DEFAULT 'x'")
    sink.flush()
    assert kafka.read_committed(sink.topic) == db.rows_as_json("t")
    sink.wait_until(healthy=True)
