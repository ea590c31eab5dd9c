"""Patterns bring tables by their names: at once, later, through dumps, and whatever else runs."""

from concurrent.futures import ThreadPoolExecutor

import pytest

TENANT = "CREATE SCHEMA {0} CREATE TABLE a (id int PRIMARY KEY); INSERT INTO {0}.a VALUES (1)"


def create_sink(db, source, options=None):
    topic = {"topic": db.topic("{schema}.{table}"), "envelope": "upsert"}
    return db.create_sink(source, topic | (options or {}), name="s")


def tables_of(db):
    return db.column("SELECT source::text FROM kafka_sink.tables ORDER BY 1")


def test_rows_follow_the_source_of_a_running_sink(db, kafka):
    for schema in ("t1", "t2", "u"):
        db.sql(TENANT.format(schema))
    sink = create_sink(db, "t*.*", {"tables.exclude": "t2.*"})
    sink.flush()
    db.sql(TENANT.format("t3"))
    db.sql("SELECT kafka_sink.add_table('s', 'u.*')")
    sink.flush()
    db.sql("INSERT INTO t1.a VALUES (2); INSERT INTO u.a VALUES (2)")
    sink.alter({"tables.exclude": "t1.a"})
    db.sql("SELECT kafka_sink.remove_table('s', 'u.*')")
    for schema in ("t1", "t2", "t3", "u"):
        db.sql(f"INSERT INTO {schema}.a VALUES (3)")
    sink.flush()

    sent = {s: sorted(set(kafka.read_ids(db.topic(f"{s}.a")))) for s in ("t1", "t2", "t3", "u")}
    assert sent == {"t1": [1, 2], "t2": [1, 3], "t3": [1, 3], "u": [1, 2]}


def test_a_dump_keeps_the_names_that_a_source_follows(db, new_db):
    db.sql("CREATE SCHEMA gone; CREATE SCHEMA renamed")
    create_sink(db, "gone.*, renamed.*, t*.a")
    db.sql("DROP SCHEMA gone; ALTER SCHEMA renamed RENAME TO other")
    copy = new_db(extension=False)
    db.dump_into(copy)
    assert copy.column("SELECT source FROM kafka_sink.sinks") == ["gone.*, other.*, t*.a"]

    copy.sink("s").resync(take_over=True)
    for schema in ("gone", "renamed", "t1"):
        copy.sql(TENANT.format(schema))
    copy.sql("CREATE TABLE other.b (id int PRIMARY KEY)")
    assert tables_of(copy) == ["gone.a", "renamed.a", "t1.a"]


@pytest.mark.parametrize("first", ["sink", "schema"])
@pytest.mark.parametrize("adds", [False, True])
def test_a_schema_that_is_created_meanwhile_is_not_missed(db, first, adds):
    options = f'{{"bootstrap.servers": "{db.server.default_brokers()}"}}'
    if adds:
        create_sink(db, None)
    take = "add_table('s', 't*.*')" if adds else f"create_sink('s', 't*.*', '{options}')"

    # Having written, create_sink() does not wait for other transactions to make its slot.
    steps = [f"CREATE TABLE written (); SELECT kafka_sink.{take}", TENANT.format("t1")]
    if first == "schema":
        steps.reverse()
    with ThreadPoolExecutor() as pool, db.connect() as one, db.connect() as other:
        one.execute(f"BEGIN; {steps[0]}")
        second = pool.submit(other.execute, steps[1])
        db.wait_for_a_lock_wait()
        one.execute("COMMIT")
        second.result()
    assert tables_of(db) == ["t1.a"]


def test_a_pattern_or_a_name_does_not_reach_into_another_role_s_schema(db):
    owner, other = db.create_role("owner"), db.create_role("other")
    db.create_server("kafka", {"bootstrap.servers": db.server.default_brokers()})
    db.sql(f"""GRANT CREATE ON DATABASE {db.name} TO {owner.role}, {other.role};
               GRANT USAGE ON FOREIGN SERVER kafka TO {owner.role}""")
    owner.sql(TENANT.format("t1") + "; CREATE SCHEMA reused")
    other.sql(TENANT.format("t2"))
    create_sink(owner, "reused.*", {"server": "kafka"})
    owner.sql("DROP SCHEMA reused")

    with owner.connection.transaction():
        owner.sql("SELECT kafka_sink.add_table('s', 't*.*')")
        other.sql("SET lock_timeout = '10s'; TRUNCATE t2.a; CREATE TABLE t2.b (id int)")
    other.sql(TENANT.format("reused") + "; CREATE TABLE t2.c (id int)")
    assert other.notices == []
    assert tables_of(db) == ["t1.a"]


def test_the_work_for_one_schema_does_not_grow_with_the_sink(db):
    rows_read = """SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0))
                     FROM pg_stat_xact_all_tables WHERE schemaname = 'kafka_sink_internal'"""

    # With fewer, the planner finds it cheapest to read them all.
    tables = " ".join(f"CREATE TABLE a{number} (id int)" for number in range(7))
    for number in range(200):
        db.sql(f"CREATE SCHEMA t{number} {tables}")
    db.sql(TENANT.format("u"))
    with db.connection.transaction():
        create_sink(db, "t*.*", {"envelope": "append"}).pause()
    db.sql("ANALYZE kafka_sink_internal.table_definition, kafka_sink_internal.table_version")

    for statement in [
        "SELECT kafka_sink.add_table('s', 'u.*')",
        "CREATE TABLE t7.b (id int PRIMARY KEY)",
        TENANT.format("t200"),
        "SELECT kafka_sink.remove_table('s', 'u.*')",
    ]:
        with db.connection.transaction():
            before = db.value(rows_read)
            db.sql(statement)
            assert db.value(rows_read) - before < 700, statement
    assert len(tables_of(db)) == 1402
