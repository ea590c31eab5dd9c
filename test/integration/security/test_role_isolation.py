"""A plain role runs its own sinks, and nothing that it writes runs as anyone else."""

import re
from urllib.parse import quote

import pytest
from psycopg.sql import Identifier

from rig import wait_for


@pytest.fixture
def app(db, kafka):
    """A role with a schema of its own, and USAGE on one server only."""
    role = db.create_role("app")
    db.create_server("kafka", {"bootstrap.servers": kafka.bootstrap})
    db.sql(f"""GRANT USAGE ON FOREIGN SERVER kafka TO {role.role};
               CREATE SCHEMA app AUTHORIZATION {role.role}""")
    role.sql("""
        SET search_path = app, pg_catalog;
        CREATE FUNCTION note() RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS
            $$BEGIN RAISE LOG 'ran as %', current_user; RETURN true; END$$""")
    return role


def roles_that_ran_code(db):
    return set(re.findall(r"LOG: +ran as (\w+)", db.server.log.text()))


def use_everything(sink):
    sink.flush()
    sink.validate()
    sink.peek()
    for call in ["preview(%s)", "verify(%s, repair => true)", "snapshot(%s)"]:
        sink.database.sql(f"SELECT kafka_sink.{call}", [sink.name])
    sink.alter({"linger.ms": 1})
    sink.flush()
    sink.database.sql("SELECT kafka_sink.metrics(); SELECT * FROM kafka_sink.tables")


def test_types_casts_and_indexes_run_only_as_the_owner(db, app, kafka):
    app.sql("""
        CREATE DOMAIN checked AS int CHECK (note());
        CREATE TYPE mood AS ENUM ('calm');
        CREATE FUNCTION as_json(mood) RETURNS json LANGUAGE sql RETURN to_json(note());
        CREATE CAST (mood AS json) WITH FUNCTION as_json;
        CREATE TYPE pair AS (c checked, m mood);
        CREATE TABLE t (id checked PRIMARY KEY, p pair, list checked[], m mood, n int DEFAULT 1);
        CREATE INDEX ON t (id) WHERE note();
        ALTER TABLE t REPLICA IDENTITY FULL;
        INSERT INTO t VALUES (1, (1, 'calm'), '{1}', 'calm')""")
    options = {"server": "kafka", "envelope": "upsert", "filter": "n > 0"}
    sink = app.create_sink("t", options)
    app.sql("UPDATE t SET id = 2")
    use_everything(sink)
    use_everything(db.sink("t"))
    assert kafka.read(sink.topic)[-1].json()["id"] == 2
    assert roles_that_ran_code(db) == {app.role}


@pytest.mark.parametrize(
    "condition", ["app.note()", "id::app.checked > 0", "'{1}'::app.checked[] IS NULL"]
)
def test_a_filter_cannot_call_a_role_s_code(db, app, condition):
    app.sql("CREATE DOMAIN checked AS int CHECK (note()); CREATE TABLE t (id int)")
    app.create_sink("t", {"server": "kafka"})
    alter = "SELECT kafka_sink.alter_sink('t', jsonb_build_object('filter', %s::text))"
    for caller in (app, db):
        assert "filter" in caller.error(alter, [condition]).message_primary
    assert roles_that_ran_code(db) <= {app.role}


def test_search_path_reaches_no_query_of_ours(db, app, kafka):
    for left, right in [("text", "text"), ("uuid", "uuid"), ("regclass", "oid"), ("int", "int")]:
        app.sql(f"""
            CREATE FUNCTION same({left}, {right}) RETURNS boolean IMMUTABLE RETURN note();
            CREATE OPERATOR = (FUNCTION = same, LEFTARG = {left}, RIGHTARG = {right})""")
    app.sql("""
        CREATE FUNCTION now() RETURNS timestamptz LANGUAGE sql RETURN to_timestamp(note()::int);
        CREATE TEMPORARY TABLE pg_class ();
        CREATE TEMPORARY TABLE pg_namespace ();
        CREATE TABLE t (id int PRIMARY KEY);
        INSERT INTO t VALUES (1), (2)""")
    db.sql(f"ALTER DATABASE {db.name} SET search_path = app, pg_catalog")
    sink = app.create_sink("t", {"server": "kafka", "envelope": "upsert", "filter": "id = 1"})
    app.sql("ALTER TABLE t ADD note text")
    use_everything(sink)
    db.sql(f"ALTER DATABASE {db.name} RESET search_path")
    assert {message.key for message in kafka.read(db.topic("t"))} == {b"1"}
    assert roles_that_ran_code(db) == set()


def test_losing_the_server_stops_the_sink(db, app, kafka):
    app.create_orders(rows=1)
    sink = app.create_sink("orders", {"server": "kafka"})
    sink.flush()
    db.sql(f"REVOKE USAGE ON FOREIGN SERVER kafka FROM {app.role}")
    app.insert("orders")
    hint = sink.wait_for_failure("permission denied for foreign server kafka")["hint"]
    assert len(kafka.read(sink.topic)) == 1

    db.sql(hint.replace("Then run", ""))
    sink.flush()
    assert kafka.read_committed(sink.topic) == db.rows_as_json("app.orders")


def test_a_new_address_of_the_server_takes_effect_at_once(db, app, kafka, silent_broker):
    move = """ALTER SERVER kafka OPTIONS (SET "bootstrap.servers" '{}')"""
    db.sql(move.format(silent_broker))
    app.create_orders(rows=5)
    sink = app.create_sink("orders", {"server": "kafka"})
    wait_for(lambda: sink.writer_pid)
    db.sql(move.format(kafka.bootstrap))
    db.sql("ALTER SERVER kafka RENAME TO renamed")
    sink.flush()
    assert kafka.read_committed(sink.topic) == db.rows_as_json("app.orders")


def test_a_backup_role_s_dump_restores_the_server(db, app, new_db, kafka):
    app.create_orders(rows=1)
    app.create_sink("orders", {"server": "kafka"}).flush()
    backup = db.create_role("backup", "IN ROLE pg_read_all_data")
    run = db.server.installation.run
    dump = run("pg_dump", db.server.conninfo(db.name, backup.role))

    copy = new_db(extension=False)
    run("psql", "--set=ON_ERROR_STOP=1", db.server.conninfo(copy.name), stdin=dump)
    sink = copy.sink("orders")
    sink.resync(take_over=True)
    sink.flush()
    assert len(kafka.read(sink.topic)) == 2


def test_awkward_names_stay_text(db, kafka, registry):
    awkward = "a'b\"c\n{table}/../?%s"
    name = Identifier(awkward).as_string()
    db.sql(f"CREATE TABLE {name} ({name} text PRIMARY KEY); INSERT INTO {name} VALUES ('v')")
    db.create_server(name, {"bootstrap.servers": kafka.bootstrap, **registry.options("json")})
    options = {"server": awkward, "topic": db.topic("{table}")}

    sink = db.create_sink(name, options, name=awkward)
    sink.pause()
    db.sql(sink.wait_until(state="paused")["hint"])
    sink.flush()
    assert re.fullmatch(r"[\w.]+", sink.topic, re.ASCII)
    assert kafka.read_committed(sink.topic) == [{awkward: "v"}]

    by_record = {"format": "avro", "schema.registry.subject.strategy": "topic-record"}
    avro = db.create_sink(name, options | by_record | {"topic": db.topic("avro")}, name="avro")
    avro.flush()
    [subject] = [row["subject"] for row in avro.view("schemas")]
    assert subject == quote(subject, safe="")
    assert subject in registry.subjects()


def test_a_filter_is_not_read_as_the_owner_of_a_table_that_the_sink_may_not_send(db, app):
    app.sql("CREATE DOMAIN checked AS int CHECK (note())")
    sink = app.create_sink("app.*", {"server": "kafka"})
    db.sql("CREATE TABLE app.theirs (id int)")
    sink.alter({"filter": "'{1}'::app.checked[] IS NULL"})
    sink.validate()
    assert roles_that_ran_code(db) == set()

    db.sql(f"ALTER TABLE app.theirs OWNER TO {app.role}")
    assert "filter" in sink.health()["problem"]
    assert roles_that_ran_code(db) == {app.role}
