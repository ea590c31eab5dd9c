"""What a sink does just before a migration commits does not make that commit fail."""

from rig import mirror


def create_mirrors(db):
    options = {"envelope": "upsert", "topic": db.topic("{table}"), "topic.partitions": 1}
    sink = db.create_sink("public.*", options)
    sink.flush()
    return sink


def create_and_add_key(table):
    return f"""CREATE TABLE {table} (id int); INSERT INTO {table} VALUES (1);
               ALTER TABLE {table} ADD PRIMARY KEY (id);"""


def test_many_tables_get_their_keys_in_one_transaction(db, kafka):
    sink = create_mirrors(db)
    db.sql("".join(create_and_add_key(f"t{number}") for number in range(20)))
    sink.flush()
    assert sink.health()["healthy"]
    for table in ("t0", "t19"):
        assert list(mirror.fold(kafka, db.topic(table)).values()) == [{"id": 1}]


def test_a_migration_ends_read_only(db, kafka):
    sink = create_mirrors(db)
    db.sql(f"BEGIN; {create_and_add_key('t')} SET TRANSACTION READ ONLY; COMMIT AND CHAIN")
    assert db.value("SHOW transaction_read_only") == "on"
    db.sql("COMMIT")
    sink.flush()
    assert list(mirror.fold(kafka, db.topic("t")).values()) == [{"id": 1}]
