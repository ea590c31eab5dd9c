"""What the extension stores makes none of the application's DDL fail, and misses none."""

from concurrent.futures import ThreadPoolExecutor

from rig import mirror


def test_a_sink_is_dropped_in_the_middle_of_a_migration(db, new_db):
    db.sql("CREATE TABLE a (id int); CREATE TABLE b (id int)")
    sink = db.create_sink("a, b")
    with db.connect() as migration:
        migration.execute("BEGIN; CREATE INDEX ON a (id)")
        sink.drop()
        db.sql("DROP TABLE b")
        migration.execute("ALTER TABLE a ADD v int; COMMIT")

    # The server that the migration held is left, and does no harm until it goes with the next sink.
    copy = new_db(extension=False)
    db.dump_into(copy)
    assert copy.rows("TABLE kafka_sink.sinks") == []
    db.create_sink("a").drop()
    assert db.rows("TABLE pg_foreign_server") == []


def test_a_schema_is_renamed_while_one_of_its_tables_is_added(db, new_db):
    db.sql("CREATE SCHEMA s CREATE TABLE a (id int) CREATE TABLE b (id int)")
    db.create_sink("s.a", name="k")
    with ThreadPoolExecutor() as pool, db.connect() as adder, db.connect() as renamer:
        adder.execute("BEGIN; SELECT kafka_sink.add_table('k', 's.b')")
        renamed = pool.submit(renamer.execute, "ALTER SCHEMA s RENAME TO s2")
        db.wait_for_a_lock_wait()
        adder.execute("COMMIT")
        renamed.result()
    copy = new_db(extension=False)
    db.dump_into(copy)
    assert copy.column("SELECT source FROM kafka_sink.sinks") == ["s2.a, s2.b"]


def test_the_second_of_two_changes_keeps_the_first_one_s_secret(db):
    db.create_orders()
    db.create_sink("orders", {"ssl.key.password": "old"})
    alter = "SELECT kafka_sink.alter_sink('orders', %s)"
    with ThreadPoolExecutor() as pool, db.connect() as first, db.connect() as second:
        first.execute("BEGIN")
        first.execute(alter, ['{"ssl.key.password": "new"}'])
        altered = pool.submit(second.execute, alter, ['{"linger.ms": 1}'])
        db.wait_for_a_lock_wait()
        first.execute("COMMIT")
        altered.result()
    assert db.value("SELECT umoptions FROM pg_user_mapping") == ["ssl.key.password=new"]


def test_a_table_of_an_old_name_does_not_pass_for_the_storage(db):
    db.create_orders()
    sink = db.create_sink("orders")
    app = db.create_role("app")
    db.sql(f"GRANT CREATE ON SCHEMA kafka_sink TO {app.role}")
    app.sql("CREATE TABLE kafka_sink.sink_definition (id int)")
    sink.pause_and_wait()


def test_two_migrations_create_tables_that_are_to_stay_out(db):
    db.sql("CREATE TABLE a (id int); CREATE TABLE b (id int)")
    sink = db.create_sink("public.*", name="k")
    db.sql("SELECT kafka_sink.remove_table('k', 'a'), kafka_sink.remove_table('k', 'b')")
    db.sql("DROP TABLE a, b")
    with db.connect() as first, db.connect() as second:
        first.execute("BEGIN; CREATE TABLE x (id int)")
        second.execute("SET lock_timeout = '10s'; CREATE TABLE a (id int)")
        first.execute("CREATE TABLE b (id int); COMMIT")
    assert [str(table["source"]) for table in sink.view("tables")] == ["x"]


def test_a_sink_is_dropped_before_a_migration_drops_its_table(db):
    db.sql("CREATE TABLE a (id int); CREATE TABLE b (id int); SET lock_timeout = '10s'")
    sink = db.create_sink("a, b")
    with db.connect() as migration:
        migration.execute("BEGIN; ALTER TABLE a ADD v int")
        sink.drop()
        migration.execute("DROP TABLE b; COMMIT")

    db.create_sink("a").drop()
    for relation in ("table_definition", "table_version", "former_definition", "history_entry"):
        assert db.rows(f"TABLE kafka_sink_internal.{relation}") == []


def test_a_table_gets_its_key_while_another_index_is_built(db, kafka):
    sink = db.create_sink("public.*", {"envelope": "upsert", "topic": db.topic("{table}")})
    db.sql("CREATE TABLE t (id int NOT NULL, v int); INSERT INTO t VALUES (1, 1), (2, 2)")
    with db.connect() as other:
        # CREATE INDEX holds this lock while it builds.
        other.execute("BEGIN; LOCK t IN SHARE MODE")
        db.sql("SET lock_timeout = '10s'; CREATE UNIQUE INDEX ON t (id)")
        other.execute("CREATE INDEX ON t (v); COMMIT")
    db.sql("DELETE FROM t WHERE id = 1")
    sink.flush()
    assert list(mirror.fold(kafka, db.topic("t")).values()) == [{"id": 2, "v": 2}]
