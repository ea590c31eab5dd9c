"""The steps of docs/from-debezium.md, against the real Debezium and under concurrent writes."""

import json
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from itertools import pairwise

import pytest

from rig import Connect, wait_for
from rig.connect import json_converters

pytestmark = pytest.mark.timeout(900)

ACCOUNTS = 40
PARTITIONS = 3

TABLES = f"""
    CREATE TABLE accounts (id int PRIMARY KEY, version int NOT NULL DEFAULT 0);
    INSERT INTO accounts SELECT generate_series(0, {ACCOUNTS});
    CREATE TABLE tickets (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY)"""

# Account 0 is left to the transaction that spans the change-over.
LOADS = [
    "UPDATE accounts SET version = version + 1 WHERE id > 0 AND id % 2 = 0 AND random() < 0.2",
    "UPDATE accounts SET version = version + 1 WHERE id % 2 = 1 AND random() < 0.2",
    """INSERT INTO tickets DEFAULT VALUES;
       DELETE FROM tickets WHERE id % 2 = 0 AND id < lastval()""",
]


@pytest.fixture(scope="module")
def worker(scratch, kafka):
    with Connect(scratch / "cut_over", kafka, {"offset.flush.interval.ms": 200}) as connect:
        connect.start()
        yield connect


@contextmanager
def writing(db):
    with ExitStack() as loads:
        for load in LOADS:
            loads.enter_context(db.repeating(load, pause_s=0.02))
        yield


def wait_for_more_changes(db):
    query = "SELECT sum(version) FROM accounts"
    before = db.value(query)
    wait_for(lambda: db.value(query) > before + 200, "more changes")


def payload(text):
    parsed = json.loads(text)
    return parsed.get("payload", parsed)


def is_debeziums(message):
    return "__debezium.context.connectorName" in dict(message.headers)


def by_id(messages):
    """Each row's messages. Both writers must have given it the same key and partition."""
    rows = defaultdict(list)
    for message in messages:
        rows[payload(message.key)["id"]].append(message)
    for row in rows.values():
        assert len({(message.key, message.partition) for message in row}) == 1
        writers = [is_debeziums(message) for message in row]
        assert writers == sorted(writers, reverse=True)
    assert {is_debeziums(message) for message in messages} == {True, False}
    return rows


def check_accounts(db, messages):
    rows = by_id(messages)
    final = dict(db.rows("SELECT id, version FROM accounts"))
    assert rows.keys() == final.keys()
    for account, row in rows.items():
        events = [payload(message.value) for message in row]
        assert [event["op"] for event in events] == ["r"] + ["u"] * (len(row) - 1)
        versions = [event["after"]["version"] for event in events]
        assert set(versions) == set(range(final[account] + 1))
        assert versions[-1] == final[account]

        # Only the sink's first message for a key may step back.
        for (older, a), (newer, b) in pairwise(zip(row, versions, strict=True)):
            assert b == a + 1 or (b <= a and is_debeziums(older) and not is_debeziums(newer))
    assert [is_debeziums(message) for message in rows[0]] == [True, False]

    # What came twice can be told by its position, which both give alike.
    positions = defaultdict(list)
    for account, row in rows.items():
        for event in (payload(message.value) for message in row):
            positions[account, event["after"]["version"]].append(event["source"]["lsn"])
    assert max(map(len, positions.values())) == 2
    assert all(len(set(lsns)) == 1 for lsns in positions.values())


def check_tickets(db, messages):
    rows = by_id(messages)
    live = set(db.column("SELECT id FROM tickets"))
    assert rows.keys() == set(range(1, max(live) + 1))
    for ticket, row in rows.items():
        operations = [message.value and payload(message.value)["op"] for message in row]
        assert set(operations) == ({"c"} if ticket in live else {"c", "d", None})
        assert operations[-1] == ("c" if ticket in live else None)


@pytest.mark.parametrize(
    ("schemas", "guarantee", "publication"),
    [
        pytest.param(False, "at-least-once", "filtered", marks=pytest.mark.slow),
        (True, "exactly-once", "all_tables"),
    ],
)
def test_a_sink_takes_over_debeziums_topics_with_no_gap(
    worker, db, kafka, schemas, guarantee, publication
):
    db.sql(TABLES)
    topics = [db.topic("public.accounts"), db.topic("public.tickets")]
    for topic in topics:
        kafka.create_topic(topic, PARTITIONS)
    settings = {
        "publication.autocreate.mode": publication,
    }
    debezium = worker.debezium(db, db.name, settings | json_converters(schemas=schemas))
    debezium.wait_until_streaming()
    options = {
        "envelope": "debezium",
        "snapshot": "never",
        "topic": None,
        "topic.prefix": db.name,
        "schemas.enable": schemas,
        "delivery.guarantee": guarantee,
    }

    with writing(db), db.connect() as spanning:
        wait_for_more_changes(db)
        with db.connection.transaction():
            sink = db.create_sink("accounts, tickets", options, name="shop")
            sink.pause()
        created_at = db.value("SELECT pg_current_wal_lsn()")

        with spanning.transaction():
            spanning.execute("UPDATE accounts SET version = 1 WHERE id = 0")
            wait_for_more_changes(db)
            debezium.wait_until_confirmed(created_at)
            debezium.stop()

        wait_for_more_changes(db)
        sink.resume()
        sink.flush(timeout_s=240)
        debezium.delete()
        db.sql(f"DROP PUBLICATION {debezium.name}")
        wait_for_more_changes(db)
    sink.flush()

    assert {t for t in kafka.topics() if t.startswith(db.topic(""))} == set(topics)
    check_accounts(db, kafka.read(topics[0]))
    check_tickets(db, kafka.read(topics[1]))
