"""A server that ran the last release takes this build, and carries on where that stopped."""

import re
import signal

import pytest

from rig import EXACTLY_ONCE, Installation, assert_same_rows, mirror, wait_for
from rig.catalog import definitions
from rig.companion import Companion, make_batch
from rig.companion.server import broker_settings, companion_settings
from torture.stop_points import StopPoints

# The first test to run may have to build the release.
pytestmark = pytest.mark.timeout(900)

EXTENSIONS = ["kafka_sink", "kafka_sink_broker"]


# At-least-once repeats nothing if a worker that stops has the time to hear from Kafka.
PATIENT = {"shutdown.timeout.ms": 120_000}

SMALL_MESSAGES = {"topic.config.max.message.bytes": 20_000}
TOO_LARGE = "repeat('x', 30000)"


@pytest.fixture
def server(new_postgres, scratch, topic):
    """Has the release installed and is yet to start."""
    installation = Installation(scratch / topic, release="0.1.0")
    settings = companion_settings() | {"kafka_sink.queue_size": "64kB"}
    return new_postgres(settings, installation=installation, start=False)


def create_extensions(db):
    for name in EXTENSIONS:
        db.sql(f"CREATE EXTENSION {name}")
    return db


def update_extensions(db):
    for name in EXTENSIONS:
        db.sql(f"ALTER EXTENSION {name} UPDATE")


def assert_same_as_fresh(db):
    fresh = definitions(create_extensions(db.server.create_database(extension=False)))
    updated = definitions(db)
    assert updated.keys() == fresh.keys()
    for name, lines in fresh.items():
        assert updated[name] == lines, name


def test_the_updated_catalog_equals_a_fresh_one(server):
    server.start()
    db = create_extensions(server.admin)
    released = definitions(db)
    server.installation.install_work_tree()
    server.restart()
    update_extensions(db)
    assert definitions(db) != released
    assert_same_as_fresh(db)


def create_family(db, table):
    db.sql(f"""CREATE TABLE {table} (id int PRIMARY KEY, body text);
               CREATE TABLE {table}_child () INHERITS ({table});
               CREATE TABLE {table}_other (LIKE {table})""")


def mixed_changes(table):
    """Some that a sink on the table sends, and some that it does not. A position within a
    transaction is a count of changes, so both builds must count the same ones."""
    return f"""
        INSERT INTO {table} VALUES (-3, 'first');
        INSERT INTO {table}_child VALUES (-10), (-11);
        INSERT INTO {table}_other VALUES (-20), (-21), (-22);
        INSERT INTO {table} VALUES (-2, 'second');
        SAVEPOINT s; INSERT INTO {table} VALUES (-30); ROLLBACK TO s;
        UPDATE ONLY {table} SET body = 'changed';
        INSERT INTO {table} VALUES (-1, 'third');
    """


# Each of these generators leaves unfinished work under the release, and yields. When it is resumed,
# after the update, it lets that work finish and checks the outcome.


def split_transaction(db, kafka, stop_points):
    """Kafka has committed a part of a transaction, and only the progress topic says which."""
    create_family(db, "split")
    db.sql("CREATE TYPE mood AS ENUM ('calm'); ALTER TABLE split ADD mood mood")
    options = {"transaction.timeout.ms": 4000, "flush.batch.size": 100}
    sink = db.create_sink("split", EXACTLY_ONCE | options)
    sink.flush()

    # The release splits a transaction once three quarters of the timeout have passed since its
    # first batch. So the worker is held up for that long after one batch, where it reads pg_enum.
    # The writer is frozen meanwhile, so that Kafka's clock does not run.
    with db.connect() as holder, holder.transaction():
        with db.connection.transaction():
            db.sql(mixed_changes("split"))
            db.sql("INSERT INTO split SELECT generate_series(1, 100)")
            db.sql("INSERT INTO split SELECT g, NULL, 'calm' FROM generate_series(101, 5000) g")
            holder.execute("LOCK pg_enum")
            writer = sink.kill_writer(signal.SIGSTOP)
        waited = "SELECT bool_or(waitstart < now() - interval '3 s') FROM pg_locks"
        wait_for(lambda: db.value(waited))
    stop_points.arm("after-commit")
    db.server.send_signal(writer, signal.SIGCONT)
    committer = wait_for(lambda: stop_points.caught("after-commit"))
    sink.pause()
    db.server.crash()
    committer.send(signal.SIGKILL)  # a stopped process does not follow its parent
    db.server.log.mark()  # any later crash fails the test
    assert 0 < len(kafka.read_ids(sink.topic)) < 5000
    yield
    sink.resume()
    sink.flush()
    assert kafka.read_ids(sink.topic) == db.column("SELECT id FROM ONLY split ORDER BY id")


def pause_within_a_transaction(db, kafka):
    """The same with at-least-once, whose position is in the catalog."""
    create_family(db, "paused")
    sink = db.create_sink("paused", PATIENT)
    sink.flush()
    writer = sink.kill_writer(signal.SIGSTOP)
    db.sql(f"""BEGIN; {mixed_changes("paused")}
               INSERT INTO paused SELECT generate_series(1, 30000); COMMIT""")
    worker = sink.wait_until(queue_bytes=lambda size: size > 40_000)["worker_pid"]
    sink.pause()
    db.server.send_signal(worker, signal.SIGTERM)
    db.server.send_signal(writer, signal.SIGCONT)
    sink.wait_until(worker_pid=None)
    assert 0 < len(kafka.read_ids(sink.topic)) < 30_000
    yield
    sink.resume()
    sink.flush()
    assert kafka.read_ids(sink.topic) == db.column("SELECT id FROM ONLY paused ORDER BY id")


def stop_at_a_bad_record(db, kafka):
    """The command that the release has given for it must still name that record."""
    create_family(db, "stopped")
    sink = db.create_sink("stopped", SMALL_MESSAGES | EXACTLY_ONCE)
    sink.flush()
    db.sql(f"""BEGIN; {mixed_changes("stopped")}
               INSERT INTO stopped VALUES (1, {TOO_LARGE}), (2, 'last'); COMMIT""")
    [skip] = re.findall(r"SELECT kafka_sink.skip.*", sink.wait_for_failure("body")["hint"])
    yield
    db.sql(skip)
    sink.flush()
    assert kafka.read_ids(sink.topic) == [-3, -2, -1, 2]


def assert_each_row_arrives_once(db, kafka, sinks, table):
    for sink in sinks:
        sink.flush()
        assert_same_rows(kafka.read_committed(sink.topic), db.rows_as_json(table))


def create_sinks(db, table, options=None):
    """One of each guarantee."""
    options = PATIENT | (options or {})
    return [
        db.create_sink(table, options, name=f"{table}_plain"),
        db.create_sink(table, options | EXACTLY_ONCE, name=f"{table}_exact"),
    ]


def backlog_with_an_emit(db, kafka):
    db.create_orders("backlog", 100)
    sinks = create_sinks(db, "backlog")
    for sink in sinks:
        sink.flush()
        sink.pause()
        sink.wait_until(worker_pid=None)
        emit = "SELECT kafka_sink.emit(%s, %s, 'unsent'::text, 'k', '{\"h\": \"v\"}')"
        db.sql(emit, [sink.name, db.topic(f"mail_{sink.name}")])
    db.insert("backlog", 1000)
    assert [len(kafka.read_ids(sink.topic)) for sink in sinks] == [100, 100]
    yield
    for sink in sinks:
        sink.resume()
    assert_each_row_arrives_once(db, kafka, sinks, "backlog")
    for sink in sinks:
        [mail] = kafka.read(db.topic(f"mail_{sink.name}"))
        assert (mail.key, mail.value, mail.headers) == (b"k", b"unsent", [("h", b"v")])


def children_that_were_left_out(db, kafka):
    create_family(db, "parent")
    sink = db.create_sink("parent", EXACTLY_ONCE)
    db.sql("INSERT INTO parent VALUES (1); INSERT INTO parent_child VALUES (2)")
    yield
    db.sql("INSERT INTO parent VALUES (3); INSERT INTO parent_child VALUES (4)")
    sink.flush()
    assert kafka.read_ids(sink.topic) == [1, 3]
    assert sink.view("sinks")[0]["source"] == "ONLY parent"
    definition = sink.view("sinks")[0]["definition"]
    assert ",\n    source.only = 'true'" in definition
    db.notices.clear()
    for statement in (definition, definition.replace(",\n    source.only = 'true'", "")):
        db.sql("SELECT kafka_sink.execute(%s)", [statement.replace("CREATE", "CREATE OR REPLACE")])
    assert db.notices == []
    db.sql("""SELECT kafka_sink.remove_table('parent', 'parent');
              SELECT kafka_sink.add_table('parent', 'parent', '{"source.only": false}')""")
    sink.flush()
    assert kafka.read_ids(sink.topic) == [1, 3, 1, 3, 2, 4]


def half_a_scan(db, kafka):
    """The scans go on slowly through every step of the update."""
    db.create_orders("scanned", 20_000)
    sinks = create_sinks(db, "scanned", {"snapshot.rows.per.second": 20})
    db.insert("scanned", 10)
    for sink in sinks:
        kafka.wait_for_messages(sink.topic, 11)
    yield
    for sink in sinks:
        assert len(kafka.read_ids(sink.topic)) < 20_000
        sink.alter({"snapshot.rows.per.second": 0})
    assert_each_row_arrives_once(db, kafka, sinks, "scanned")


def open_dead_letter(db, kafka):
    db.sql("CREATE TABLE notes (id int PRIMARY KEY, body text)")
    sinks = create_sinks(db, "notes", SMALL_MESSAGES | {"on.error": "dead-letter"})
    db.sql(f"INSERT INTO notes VALUES (1, 'a'), (2, {TOO_LARGE}), (3, 'c')")
    for sink in sinks:
        sink.flush()
    letters = [sink.view("dead_letters") for sink in sinks]
    assert [letter["status"] for [letter] in letters] == ["open", "open"]
    yield
    for sink, [before] in zip(sinks, letters, strict=True):
        [after] = sink.view("dead_letters")
        assert before.items() <= after.items()
        kafka.alter_topic(sink.topic, "max.message.bytes", 1000000)
        assert db.value("SELECT kafka_sink.replay_dead_letters(%s)", [sink.name]) == 1
    assert_each_row_arrives_once(db, kafka, sinks, "notes")


def versions_in_a_backlog(db, kafka):
    """Each change keeps the version that its table had, within a transaction too."""
    db.sql("CREATE TABLE versioned (id int PRIMARY KEY)")
    options = {"envelope": "change-event", "topic.partitions": 1, "ssl.key.password": "Xq7"}
    sink = db.create_sink("versioned", options)
    sink.flush()
    sink.pause_and_wait()

    def migrate(first):
        db.sql(f"""INSERT INTO versioned VALUES ({first});
                   ALTER TABLE versioned ADD c{first} int;
                   INSERT INTO versioned VALUES ({first + 1})""")
        db.sql(f"COMMENT ON COLUMN versioned.c{first} IS 'text'")
        db.sql(f"INSERT INTO versioned VALUES ({first + 2})")

    migrate(1)
    yield
    migrate(4)
    sink.resume()
    sink.flush()
    assert [event["schema_version"] for event in kafka.read_committed(sink.topic)] == [
        *(1, 2, 3),
        *(3, 4, 5),
    ]
    assert db.value("SELECT umoptions FROM pg_user_mapping") == ["ssl.key.password=Xq7"]
    assert sink.view("sinks")[0]["options"]["ssl.key.password"] == "********"


def hidden_columns_in_a_backlog(db, kafka):
    """The release let a key column be excluded, and wrote each rename into the options."""
    db.sql("CREATE TABLE people (id int PRIMARY KEY, ssn text, name text)")
    db.sql("CREATE TABLE cards (id int PRIMARY KEY, pin text)")
    options = {"envelope": "upsert", "topic.partitions": 1}
    sinks = [
        db.create_sink("people", options | {"columns.exclude": "id, ssn"}),
        db.create_sink("cards", options | {"columns.exclude": "pin"}),
    ]
    for sink in sinks:
        sink.flush()
        sink.pause_and_wait()

    def write(row):
        db.sql(f"INSERT INTO people VALUES ({row}, 'hidden', 'n')")
        db.sql(f"INSERT INTO cards VALUES ({row}, 'hidden')")

    write(1)
    db.sql("ALTER TABLE people RENAME ssn TO tax_id; ALTER TABLE cards RENAME pin TO code")
    write(2)
    yield
    listed = (
        'WARNING: sink "people" now lists the columns of table public.people in option "columns"'
    )
    assert listed in db.notices
    db.sql("ALTER TABLE people RENAME tax_id TO tin; ALTER TABLE cards RENAME code TO code_old")
    db.sql("ALTER TABLE cards ADD code text DEFAULT 'hidden'")
    write(3)
    for sink in sinks:
        sink.resume()
        sink.flush()
    people, cards = ([(m.key, m.json()) for m in kafka.read(sink.topic)] for sink in sinks)
    assert people == [(b"%d" % row, {"name": "n"}) for row in (1, 2, 3)]
    assert cards == [(b"%d" % row, {"id": row}) for row in (1, 2, 3)]


def brokers_log(broker):
    """With a group's offset, and a producer that will repeat its last batch."""
    broker.db.sql("SELECT kafka.create_topic('log', 1, '100 years')")
    broker.db.sql("SELECT kafka.produce('log', 'from SQL', 'k', '{\"h\": \"v\"}')")
    with broker.wire() as wire:
        producer = wire.call("InitProducerId", 1, TransactionalId=None)["ProducerId"]
        batch = make_batch([b"a", b"b"], producer=(producer, 0, 0))
        assert wire.produce("log", batch)["BaseOffset"] == 1
        offsets = [{"Name": "log", "Partitions": [{"CommittedOffset": 2}]}]
        wire.call("OffsetCommit", 6, GroupId="g", Topics=offsets)
    before = broker.read("log")
    assert [message.value for message in before] == [b"from SQL", b"a", b"b"]
    yield
    with broker.wire() as wire:
        assert wire.produce("log", batch)["BaseOffset"] == 1
        assert broker.read("log") == before
        assert wire.produce("log", make_batch([b"c"], producer=(producer, 0, 2)))["BaseOffset"] == 3
        [fetched] = wire.call("OffsetFetch", 5, GroupId="g", Topics=None)["Topics"]
        assert fetched["Partitions"][0]["CommittedOffset"] == 2


class Application:
    """Writes, migrates and emits, whatever state the update is in."""

    def __init__(self, db, kafka, broker):
        self.db, self.kafka, self.broker = db, kafka, broker
        self.steps = []
        db.create_orders("orders", 100)
        db.sql("""CREATE TABLE accounts (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
                  CREATE TABLE accounts_rest PARTITION OF accounts DEFAULT""")
        self.appending = create_sinks(db, "orders")
        self.mirroring = create_sinks(db, "accounts", {"envelope": "upsert"})
        self.sinks = self.appending + self.mirroring
        broker.create_topic("steps")
        shadow = (
            "SELECT kafka.shadow('shadow', jsonb_build_object('bootstrap.servers', %s::text), %s)"
        )
        broker.create_topic(db.topic("shadowed"))
        db.sql(shadow, [kafka.bootstrap, db.topic("shadowed")])

    def work(self, step):
        self.steps.append(step.encode())
        low = 100 * len(self.steps)
        for statement in [
            f"CREATE TABLE accounts_{step} PARTITION OF accounts"
            f" FOR VALUES FROM ({low}) TO ({low + 100})",
            f"INSERT INTO accounts SELECT generate_series({low}, {low + 20})",
            f"ALTER TABLE accounts ADD COLUMN {step} text",
            f"UPDATE accounts SET {step} = id",
            f"DELETE FROM accounts WHERE id % 7 = {len(self.steps)}",
            f"CREATE INDEX orders_{step} ON orders (status)",
            f"DROP INDEX orders_{step}",
            "CREATE TABLE passing (id int); CREATE TABLE heir () INHERITS (passing)",
            "ALTER TABLE passing RENAME id TO n; TRUNCATE passing; DROP TABLE passing CASCADE",
            f"SELECT kafka_sink.emit('orders_exact', '{self.db.topic('steps')}', '{step}'::text)",
            f"SELECT kafka.produce('{self.db.topic('shadowed')}', '{step}')",
        ]:
            self.db.sql(statement)
        with self.broker.wire() as wire:
            assert wire.produce("steps", make_batch([step.encode()]))["ErrorCode"] == 0

    def assert_steps_arrive(self):
        for kafka, topic in [
            (self.kafka, self.db.topic("steps")),
            (self.kafka, self.db.topic("shadowed")),
            (self.broker, "steps"),
        ]:
            assert [m.value for m in kafka.wait_for_messages(topic, len(self.steps))] == self.steps

    def assert_tables_arrive(self):
        assert_each_row_arrives_once(self.db, self.kafka, self.appending, "orders")
        for sink in self.mirroring:
            sink.flush()
            folded = mirror.fold(self.kafka, sink.topic)
            assert_same_rows(folded.values(), self.db.rows_as_json("accounts"))


def test_unfinished_work_and_the_application_go_on_through_the_update(server, kafka):
    stop_points = StopPoints(server)
    server.start()
    db = create_extensions(server.create_database(extension=False))
    server.restart(settings=broker_settings(database=db.name))
    broker = Companion(server)
    broker.db = db

    # The first crashes the server, after which at-least-once sinks may repeat rows.
    unfinished = [
        split_transaction(db, kafka, stop_points),
        pause_within_a_transaction(db, kafka),
        stop_at_a_bad_record(db, kafka),
        backlog_with_an_emit(db, kafka),
        hidden_columns_in_a_backlog(db, kafka),
        children_that_were_left_out(db, kafka),
        half_a_scan(db, kafka),
        open_dead_letter(db, kafka),
        versions_in_a_backlog(db, kafka),
        brokers_log(broker),
    ]
    for work in unfinished:
        next(work)
    application = Application(db, kafka, broker)

    with db.inserting("orders", pause_s=0.05):
        application.work("released")

        # The release's library is loaded. Writers that run go on, but a new one is this build's.
        server.installation.install_work_tree()
        db.close()
        application.work("installed")
        application.assert_steps_arrive()
        for sink in application.sinks:
            server.send_signal(sink.worker_pid, signal.SIGTERM)
        for sink in application.sinks:
            sink.wait_until(problem=lambda problem: "does not match" in (problem or ""))
            assert "Restart the server" in sink.health()["hint"]
        assert "Restart the server" in db.error("ALTER EXTENSION kafka_sink UPDATE").message_hint
        application.work("mismatched")

        # The new library is loaded, and the catalog is the release's.
        server.restart()
        broker.wait_until_listening()
        application.work("restarted")
        application.assert_steps_arrive()
        for sink in application.sinks:
            health = sink.health()
            assert health["needs_action"]
            assert "ALTER EXTENSION kafka_sink UPDATE;" in health["hint"]
        for call in (
            """create_sink('early', NULL, '{}')""",
            "execute('CREATE OR REPLACE SINK orders_plain FROM orders')",
        ):
            error = db.error(f"SELECT kafka_sink.{call}")
            assert error.message_hint == "ALTER EXTENSION kafka_sink UPDATE;"
        assert broker.topic_config("log")["cleanup.policy"] == "delete"

        update_extensions(db)
        application.work("updated")

    application.assert_steps_arrive()
    application.assert_tables_arrive()
    for work in unfinished:
        next(work, None)
    assert db.rows("SELECT name, problem FROM kafka_sink.health WHERE needs_action") == []
    assert_same_as_fresh(db)
