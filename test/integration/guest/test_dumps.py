"""Any role that could dump the database still can, and a dump has the sinks' definitions."""

import pytest

from rig import EXACTLY_ONCE, assert_same_rows, mirror

SECRET = "Xq7-inline"

SCHEMA = """
    CREATE TYPE pair AS (gone int, a int, b text);
    CREATE SCHEMA shop;
    CREATE TABLE shop.orders (gone int, id int PRIMARY KEY, p pair, password text, last int);
    CREATE TABLE shop."odd ' name" (id int PRIMARY KEY);
    CREATE TABLE shop.sessions (id int PRIMARY KEY);
    CREATE TABLE events (id int) PARTITION BY RANGE (id);
    CREATE TABLE events_rest PARTITION OF events DEFAULT;
    ALTER TABLE events REPLICA IDENTITY FULL;
    ALTER TABLE events_rest REPLICA IDENTITY FULL;
    CREATE TABLE notes (id int PRIMARY KEY);
    CREATE TABLE notes_child () INHERITS (notes);
    INSERT INTO shop.orders VALUES (0, 1, (0, 1, 'b'), 'hidden', 0);
    INSERT INTO events VALUES (1)"""

MIGRATIONS = """
    ALTER TABLE shop.orders DROP gone, DROP last;
    ALTER TYPE pair DROP ATTRIBUTE gone;
    SELECT kafka_sink.alter_table('whole', 'shop.orders', '{"columns.exclude": "password"}');
    SELECT kafka_sink.remove_table('whole', 'shop.sessions');
    ALTER TABLE shop.sessions RENAME TO visits;
    ALTER TABLE shop.orders RENAME TO purchases;
    ALTER SCHEMA shop RENAME TO store;
    SELECT kafka_sink.pause_sink('own')"""

DEFINITIONS = [
    """SELECT name, owner, source, topic, paused, options, created_at, definition
       FROM kafka_sink.sinks ORDER BY 1""",
    "SELECT name, source::text, topic, key_columns, options FROM kafka_sink.tables ORDER BY 1, 2",
    """SELECT name, source::text, version, effective_from, columns, changes
       FROM kafka_sink.schemas ORDER BY 1, 2, 3""",
]


def definitions(db):
    return [db.rows(query) for query in DEFINITIONS]


def secrets(db):
    return db.column("SELECT unnest(umoptions) FROM pg_user_mapping ORDER BY 1")


def add_sinks(db, kafka):
    """Returns the database's owner, which owns the tables and two of the three sinks."""
    owner = db.create_role("owner")
    # Its name sorts after those of the sinks' own servers.
    db.create_server("production", {"bootstrap.servers": kafka.bootstrap})
    db.sql(f"""ALTER DATABASE {db.name} OWNER TO {owner.role};
               GRANT USAGE ON FOREIGN SERVER production TO {owner.role}""")
    owner.sql(SCHEMA)
    keyed = {"server": "production", "topic": db.topic("{table}")}
    owner.create_sink("shop.*", keyed | {"envelope": "upsert"}, name="whole")
    owner.sql(
        "SELECT kafka_sink.execute('CREATE SINK TABLE own (id int) WITH (server = production)')"
    )
    options = {"envelope": "debezium", "topic": db.topic("{table}"), "ssl.key.password": SECRET}
    db.create_sink("events, notes", EXACTLY_ONCE | options, name="inline")
    owner.sql(MIGRATIONS)
    for name in ("whole", "inline"):
        db.sink(name).flush()
    return owner


def dump(db, role, *options):
    return db.server.installation.run("pg_dump", *options, db.server.conninfo(db.name, role))


def psql(db, script):
    db.server.installation.run(
        "psql", "--set=ON_ERROR_STOP=1", db.server.conninfo(db.name), stdin=script
    )


def assert_quiet(copy):
    assert copy.slot_names() == []
    assert set(copy.column("SELECT state FROM kafka_sink.health")) == {"failed"}


def test_each_role_s_dump_has_the_definitions(db, new_db, kafka):
    reader = db.create_role("reader", "IN ROLE pg_read_all_data")
    owner = add_sinks(db, kafka)
    for role in (db.role, owner.role, reader.role):
        for options in ([], ["--schema-only"]):
            copy = new_db(extension=False)
            script = dump(db, role, *options)
            psql(copy, script)
            assert (SECRET in script) == (role == db.role)
            assert secrets(copy) == (secrets(db) if role == db.role else [])
            assert definitions(copy) == definitions(db)
            assert_quiet(copy)
        assert "kafka_sink" not in dump(db, role, "--data-only")
        assert "kafka_sink" not in dump(db, role, "--table=notes")
        assert "kafka_sink" not in dump(db, role, "--schema=store")

    # The last copy is an unprivileged one, with no rows.
    copy.sql("SELECT kafka_sink.alter_sink('inline', jsonb_build_object('topic', current_catalog))")
    copy.sink("inline").resync()
    assert (
        'WARNING: sink "inline" has no value for secret option "ssl.key.password"' in copy.notices
    )

    # No field number is used twice, not even that of a dropped last column.
    sink = copy.sink("whole")
    sink.alter({"topic": copy.topic("{table}")})
    sink.resync()
    copy.sql("ALTER TABLE store.purchases ADD note text; ALTER TYPE pair ADD ATTRIBUTE c int")
    columns = copy.value("""
        SELECT columns FROM kafka_sink.schemas WHERE source = 'store.purchases'::regclass
        ORDER BY version DESC LIMIT 1""")
    numbers = {column["path"]: column["number"] for column in columns}
    assert numbers == {"id": 2, "p": 3, "p.a": 2, "p.b": 3, "p.c": 4, "password": 4, "note": 6}
    assert "store.visits" not in {str(table["source"]) for table in sink.view("tables")}
    copy.sql("SELECT kafka_sink.execute('DROP SINK TABLE own')")
    assert copy.value("SELECT to_regclass('own')") is None


@pytest.mark.parametrize(
    "way", ["--jobs=2", pytest.param("--single-transaction", marks=pytest.mark.slow)]
)
def test_a_restore_with_clean_replaces_running_sinks(db, kafka, way):
    add_sinks(db, kafka)
    before = definitions(db), secrets(db)
    db.dump_into(db, "--clean", way)
    assert (definitions(db), secrets(db)) == before
    assert_quiet(db)

    # What was restored can be dumped and restored in its turn.
    db.dump_into(db, "--clean", way)
    assert (definitions(db), secrets(db)) == before
    sink = db.sink("whole")
    sink.resync(take_over=True)
    db.sql("INSERT INTO store.purchases VALUES (2, (2, 'c'), 'hidden')")
    sink.flush()
    expected = [{"id": 1, "p": {"a": 1, "b": "b"}}, {"id": 2, "p": {"a": 2, "b": "c"}}]
    assert_same_rows(mirror.fold(kafka, db.topic("orders")).values(), expected)


def test_a_dump_keeps_what_migrations_have_left(db, new_db, kafka):
    """A dropped table's options, the former names of columns, and a lent replica identity."""
    db.sql("""CREATE TABLE dropped (id int PRIMARY KEY, token text);
              CREATE TABLE renamed (gone int, id int PRIMARY KEY, ssn text, v text);
              CREATE TABLE lent (id int PRIMARY KEY, shown bool)""")
    db.create_sink(None, {"envelope": "upsert", "topic": db.topic("{table}")}, name="s")
    db.sql("""SELECT kafka_sink.add_table('s', 'dropped', '{"columns.exclude": "token"}');
              SELECT kafka_sink.add_table('s', 'renamed', '{"columns.exclude": "ssn"}');
              SELECT kafka_sink.add_table('s', 'lent', '{"filter": "shown"}')""")
    db.sql("""DROP TABLE dropped;
              ALTER TABLE renamed DROP gone;
              ALTER TABLE renamed RENAME ssn TO ssn_old;
              ALTER TABLE renamed ADD ssn text;
              INSERT INTO renamed VALUES (1, 'hidden', 'v', 'hidden')""")
    copy = new_db(extension=False)
    db.dump_into(copy)
    assert definitions(copy) == definitions(db)

    sink = copy.sink("s")
    sink.alter({"topic": copy.topic("{table}")})
    sink.resync()
    copy.sql("""CREATE TABLE dropped (id int PRIMARY KEY, token text);
                INSERT INTO dropped VALUES (1, 'hidden');
                INSERT INTO lent VALUES (1, true); UPDATE lent SET shown = false""")
    sink.flush()
    assert sink.health()["healthy"]
    assert kafka.read_committed(copy.topic("dropped")) == [{"id": 1}]
    assert kafka.read_committed(copy.topic("renamed")) == [{"id": 1, "v": "v"}]
    assert [message.value for message in kafka.read(copy.topic("lent"))][1:] == [None]


def test_a_dump_s_settings_excuse_nothing_else(db):
    app = db.create_role("app")
    db.sql(f"CREATE TABLE t (id int PRIMARY KEY); ALTER TABLE t OWNER TO {app.role}")
    db.create_sink("t", {"envelope": "upsert"})
    for session, statement, refusal in [
        (
            app,
            "CREATE SERVER forged FOREIGN DATA WRAPPER kafka_sink_definition",
            "permission denied",
        ),
        (db, "ALTER TABLE t SET UNLOGGED", 'because sink "t" sends it'),
    ]:
        session.sql("SET check_function_bodies = off; SET row_security = off")
        assert refusal in session.error(statement).message_primary


def test_a_dump_that_creates_objects_as_their_owners(db, new_db):
    app = db.create_role("app")
    db.sql(f"""GRANT USAGE ON FOREIGN DATA WRAPPER kafka_sink TO {app.role};
               GRANT CREATE ON DATABASE {db.name} TO {app.role}""")
    app.sql("CREATE SCHEMA app CREATE TABLE t (id int)")
    app.create_sink("app.t", {"ssl.key.password": SECRET})
    copy = new_db(extension=False)
    copy.sql(f"GRANT CREATE ON DATABASE {copy.name} TO {app.role}")
    db.dump_into(copy, "--use-set-session-authorization")
    assert (definitions(copy), secrets(copy)) == (definitions(db), secrets(db))


def test_pg_dumpall(new_postgres, kafka):
    db = new_postgres().create_database()
    add_sinks(db, kafka)
    reader = db.create_role("reader", "IN ROLE pg_read_all_data")
    run = db.server.installation.run
    assert "kafka_sink:whole" in run("pg_dumpall", "-d", db.server.conninfo(role=reader.role))
    script = run("pg_dumpall", "-d", db.server.conninfo())

    other = new_postgres()
    psql(other.admin, script.replace("CREATE ROLE postgres;", ""))
    copy = other.database(db.name)
    assert (definitions(copy), secrets(copy)) == (definitions(db), secrets(db))
    assert_quiet(copy)


def test_a_dump_that_leaves_out_tables(db, new_db):
    db.sql("CREATE TABLE kept (id int); CREATE TABLE late (id int); CREATE TABLE never (id int)")
    db.create_sink("kept, late, never", name="s")
    db.sql("""SELECT kafka_sink.alter_table('s', 'late', '{"filter": "id > 0"}')""")
    copy = new_db(extension=False)
    psql(copy, dump(db, db.role, "--exclude-table=late|never"))
    assert copy.column("SELECT source FROM kafka_sink.sinks") == ["kept"]

    psql(copy, dump(db, db.role, "--table=late"))
    sink = copy.sink("s")
    sink.resync(snapshot=False, take_over=True)
    assert copy.notices == [
        'WARNING: sink "s" goes on without table public.never, which was not restored'
    ]
    options = {str(table["source"]): table["options"] for table in sink.view("tables")}
    assert options == {"kept": {}, "late": {"filter": "id > 0"}}
    servers = copy.column("SELECT split_part(srvname, ':', 1) FROM pg_foreign_server ORDER BY 1")
    assert servers == ["kafka_sink", *["kafka_sink_table"] * 2, "kafka_sink_vacancy"]


def test_a_materialized_view_that_a_dump_creates_after_the_keys(db, new_db):
    db.sql("""CREATE TABLE t (id int PRIMARY KEY, v int);
              CREATE MATERIALIZED VIEW m AS SELECT id, v FROM t GROUP BY id""")
    db.create_sink("m")
    copy = new_db(extension=False)
    db.dump_into(copy, "--jobs=2")
    assert definitions(copy) == definitions(db)


def test_a_table_that_an_extension_takes_to_another_schema(db, new_db):
    db.sql("""CREATE EXTENSION citext; CREATE TABLE t (id int); CREATE SCHEMA elsewhere;
              ALTER EXTENSION citext ADD TABLE t""")
    db.create_sink("t")
    db.sql("""ALTER EXTENSION citext SET SCHEMA elsewhere;
              ALTER EXTENSION citext DROP TABLE elsewhere.t""")
    copy = new_db(extension=False)
    db.dump_into(copy)
    assert copy.column("SELECT source FROM kafka_sink.sinks") == ["elsewhere.t"]


def test_the_companion_broker_s_tables_are_the_user_s_data(db):
    owner = db.create_role("owner")
    reader = db.create_role("reader", "IN ROLE pg_read_all_data")
    db.sql(f"""ALTER DATABASE {db.name} OWNER TO {owner.role};
               CREATE EXTENSION kafka_sink_broker;
               CREATE PUBLICATION everything FOR ALL TABLES""")
    assert set(db.column("SELECT schemaname FROM pg_publication_tables")) == {"kafka"}
    assert "COPY kafka.messages" in dump(db, reader.role)
    with pytest.raises(RuntimeError, match=r"permission denied|lack SELECT privilege"):
        dump(db, owner.role)
    db.sql(f"""GRANT USAGE ON SCHEMA kafka TO {owner.role};
               GRANT SELECT ON ALL TABLES IN SCHEMA kafka TO {owner.role};
               GRANT SELECT ON ALL SEQUENCES IN SCHEMA kafka TO {owner.role}""")
    assert "COPY kafka.messages" in dump(db, owner.role)


def test_a_restored_sink_is_dropped_with_the_servers_of_its_tables(db, new_db):
    db.sql("CREATE TABLE t (id int)")
    db.create_sink("t")
    copy = new_db(extension=False)
    db.dump_into(copy)
    copy.sink("t").drop()
    assert copy.rows("TABLE pg_foreign_server") == []
