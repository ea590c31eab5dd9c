"""A mirror of a partitioned table follows pg_partman's maintenance, with no command typed.

The partitions are ranges of ten ids, so that nothing depends on the clock.
"""

import pytest

from rig.mirror import assert_holds

PARTITIONS = """
    SELECT inhrelid::regclass::text FROM pg_inherits WHERE inhparent = 'events'::regclass
"""


@pytest.fixture
def partman(db, installation):
    """Installs pg_partman, and gives its word for declarative partitioning."""
    query = "SELECT default_version FROM pg_available_extensions WHERE name = 'pg_partman'"
    if not db.rows(query) and "/usr/lib/postgresql/" not in str(installation.bindir):
        pytest.skip("pg_partman is installed only for Debian's servers")
    db.sql("CREATE SCHEMA partman; CREATE EXTENSION pg_partman SCHEMA partman")
    return "native" if db.value(query).startswith("4.") else "range"


@pytest.mark.parametrize(
    ("source", "keyed_table", "options"),
    [
        pytest.param("events", "events", {"filter": "kind <> 'debug'"}, id="filter"),
        pytest.param("public.*", "events", {}, id="whole schema"),
        # No index spans the partitions, so only the user can know that this key is unique.
        pytest.param(
            "events",
            "partman.events_template",
            {"key.column": "uid", "key.require.unique": False},
            id="key of the template",
        ),
    ],
)
def test_a_mirror_stays_equal_through_maintenance(db, kafka, partman, source, keyed_table, options):
    key = options.get("key.column", "id")
    db.sql(f"""
        CREATE TABLE events (id int NOT NULL, uid text NOT NULL, kind text) PARTITION BY RANGE (id);
        CREATE TABLE partman.events_template (LIKE events);
        ALTER TABLE {keyed_table} ADD PRIMARY KEY ({key})
    """)
    sink = db.create_sink(source, {"envelope": "upsert", "topic": db.topic("{table}"), **options})

    def write(first, last):
        db.sql(f"""
            INSERT INTO events SELECT n, 'u' || n, 'info' FROM generate_series({first}, {last}) n;
            UPDATE events SET kind = 'debug' WHERE id = {first};
            DELETE FROM events WHERE id = {first + 1}
        """)

    def assert_equal():
        sink.flush()
        assert sink.health()["healthy"], sink.health()
        rows = db.dicts(f"SELECT * FROM events WHERE {options.get('filter', 'true')}")
        assert_holds(kafka, db.topic("events"), rows, key)
        assert set(sink.verify()) == {(0, 0, 0)}

    def maintain(settings="premake = premake"):
        """Returns the partitions that it added and removed."""
        before = set(db.column(PARTITIONS))
        db.sql(f"UPDATE partman.part_config SET {settings}")
        db.sql("CALL partman.run_maintenance_proc()")
        after = set(db.column(PARTITIONS))
        return after - before, before - after

    db.sql(
        """SELECT partman.create_parent('public.events', 'id', p_type => %s, p_interval => '10',
               p_premake => 2, p_template_table => 'partman.events_template')""",
        [partman],
    )
    write(1, 25)
    assert_equal()

    assert maintain() == ({"events_p30", "events_p40"}, set())
    write(26, 45)
    assert_equal()

    # Rows beyond the last partition land in the default one, and are moved out of it.
    write(46, 65)
    assert db.value("SELECT count(*) FROM events_default") == 16
    db.sql("CALL partman.partition_data_proc('public.events', p_wait => 0)")
    assert db.value("SELECT count(*) FROM events_default") == 0
    assert_equal()

    # Retention detaches a partition and keeps it as a table.
    assert maintain("retention = '50'")[1] == {"events_p0"}
    db.sql("UPDATE events_p0 SET kind = 'archived'")
    assert_equal()

    assert maintain("retention = '30', retention_keep_table = false")[1] == {
        "events_p10",
        "events_p20",
    }
    assert db.value("SELECT to_regclass('events_p10')") is None
    write(66, 75)
    assert_equal()
