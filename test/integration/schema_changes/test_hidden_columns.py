"""An option means the column that has the name, and what was excluded is never sent."""

from rig import mirror
from schema_changes.sink_pair import SinkPair

USERS = "CREATE TABLE users (id int PRIMARY KEY, name text, password text)"


def twin_migration(column):
    """The way to give a column another type with no long lock."""
    return [
        f"ALTER TABLE u ADD {column}_new text",
        f"""ALTER TABLE u RENAME {column} TO {column}_old;
            ALTER TABLE u RENAME {column}_new TO {column}""",
        f"UPDATE u SET {column} = {column}_old",
        f"ALTER TABLE u DROP {column}_old",
    ]


def test_an_exclusion_holds_for_a_column_and_for_its_twin(db, kafka):
    db.sql("CREATE TABLE u (id int PRIMARY KEY, ssn text); INSERT INTO u VALUES (1, 'secret')")
    pair = SinkPair(db, kafka, "u", {"columns.exclude": "ssn"})
    pair.migrate(*twin_migration("ssn"), "INSERT INTO u VALUES (2, 'secret')")
    pair.assert_equal("u", hidden=["ssn", "ssn_old"])
    pair.assert_healthy()
    pair.assert_never_sent("secret")


def test_listed_columns_and_the_key_go_over_to_the_twin(db, kafka):
    db.sql("""CREATE TABLE u (id int PRIMARY KEY, code text UNIQUE, v text, note text);
              INSERT INTO u VALUES (1, 'a', 'x', 'secret'), (2, 'b', 'y', 'secret')""")
    pair = SinkPair(db, kafka, "u", {"columns": "id, code, v", "key.column": "code"})
    pair.migrate(*twin_migration("v"))
    add, rename, fill, drop = twin_migration("code")
    with pair.migration():
        db.sql(add)
        db.sql(rename)
        assert "the key is null" in db.error("SELECT kafka_sink.flush('running')").message_primary
        db.sql(fill)
        db.sql(drop)
        db.sql("CREATE UNIQUE INDEX ON u (code)")
        db.sql("INSERT INTO u (id, code, v, note) VALUES (3, 'c', 'z', 'secret')")
        db.sql("DELETE FROM u WHERE id = 1")
    pair.assert_equal("u", hidden=["note", "v_old", "code_old"])
    pair.assert_healthy()
    pair.assert_never_sent("secret")
    for topic in pair.topics("u"):
        assert set(mirror.fold(kafka, topic)) == {b"b", b"c"}
        assert None not in {message.key for message in kafka.read(topic)}


def test_an_excluded_column_is_dropped_while_its_rows_wait(db, kafka):
    db.sql(USERS)
    options = {"columns.exclude": "password", "on.error": "dead-letter", "message.max.bytes": 2000}
    pair = SinkPair(db, kafka, "users", options)
    with pair.migration():
        db.sql("INSERT INTO users VALUES (1, 'a', 'secret'), (2, repeat('b', 3000), 'secret')")
        db.sql("ALTER TABLE users DROP password")
        pair.call("alter_sink", {"columns.exclude": None})
        db.sql("INSERT INTO users VALUES (3, 'c')")
    assert [len(sink.view("dead_letters")) for sink in pair.sinks] == [1, 1]
    pair.assert_never_sent("secret")

    pair.call("alter_sink", {"message.max.bytes": None})
    pair.call("replay_dead_letters")
    pair.flush()
    pair.assert_equal("users", hidden=["password"])
    pair.assert_healthy()
    pair.assert_never_sent("secret")


def test_a_new_exclusion_applies_at_once_and_a_lifted_one_only_to_later_changes(db, kafka):
    db.sql(USERS)
    sink = db.create_paused_sink("users", {"columns.exclude": "password", "topic.partitions": 1})
    db.sql("INSERT INTO users VALUES (1, 'secret', 'secret')")
    sink.alter({"columns.exclude": "name"})
    db.sql("INSERT INTO users VALUES (2, 'secret', 'open')")
    sink.resume()
    sink.flush()
    assert kafka.read_committed(sink.topic) == [{"id": 1}, {"id": 2, "password": "open"}]


def test_a_copy_of_a_table_hides_what_the_table_hides(db, kafka):
    db.sql(USERS)
    pair = SinkPair(db, kafka, "public.*")
    pair.call("alter_table", "users", {"columns.exclude": "password"})
    db.sql("INSERT INTO users VALUES (1, 'a', 'secret'), (2, 'b', 'secret')")
    pair.migrate(
        "CREATE TABLE users_new (LIKE users INCLUDING ALL)",
        "INSERT INTO users_new TABLE users",
        "CREATE TABLE backup AS TABLE users",
        "ALTER TABLE backup RENAME password TO old_password",
        "ALTER TABLE backup ADD PRIMARY KEY (id)",
    )
    assert 'NOTICE: sink "paused" hides "password" of table public.users_new' in db.notices
    pair.assert_equal("users_new", hidden=["password"])
    pair.assert_equal("backup", hidden=["old_password"])

    pair.migrate(
        "ALTER TABLE users RENAME TO users_old; ALTER TABLE users_new RENAME TO users",
        "UPDATE users SET name = 'new'; UPDATE users_old SET name = 'old'",
    )
    pair.assert_equal("users", hidden=["password"])
    pair.assert_equal("users_old", hidden=["password"])
    pair.assert_healthy()
    pair.assert_never_sent("secret")
