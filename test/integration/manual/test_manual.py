"""The manual's examples. Those of the outbox, errors, the cut-over and upgrades run elsewhere."""

import re
import subprocess
import sys

import pytest

from rig.companion import start_companion
from rig.manual import follow_steps, psql_command, read_steps, run_section
from rig.paths import ROOT


@pytest.fixture
def run(db, kafka, registry):
    replacements = {
        "localhost:9092": kafka.bootstrap,
        "http://localhost:8081": registry.options()["schema.registry.url"],
        '"topic": "orders"': f'"topic": "{db.topic("orders")}"',
    }

    def run_it(page, heading, **more):
        return run_section(page, heading, db, replacements | more)

    run_it.replacements = replacements
    return run_it


def own_topics(db):
    return {'{"bootstrap': f'{{"topic": "{db.topic("{table}")}", "bootstrap'}


def test_readme(new_db, kafka, topic):
    db = new_db(extension=False)
    own = {"localhost:9092": kafka.bootstrap, '"topic": "orders"': f'"topic": "{topic}"'}
    follow_steps(psql_command(db), read_steps("README.md", "kafka_sink", own))
    assert [(message.key, message.value) for message in kafka.read(topic)] == [
        (b"1", b'{"id":1,"status":"new"}'),
        (b"1", b'{"id":1,"status":"paid"}'),
    ]
    health = db.sink("orders").health()
    assert (health["state"], health["healthy"]) == ("streaming", True)
    assert run_section("docs/operations.md", "Operations", db, {})[0] == []
    run_section("docs/recovery.md", "When a sink stops", db, {})
    assert db.sink("orders").flush()


def test_statements(db, run):
    db.sql("CREATE TABLE orders (id int PRIMARY KEY)")
    assert any("key.column" in line for (line,) in run("docs/sql.md", "Statements")[0])


def test_change_capture(db, kafka, run):
    db.sql("""
        CREATE SCHEMA shop;
        CREATE TABLE customers (id int PRIMARY KEY);
        CREATE TABLE audit (LIKE customers INCLUDING ALL);
        CREATE TABLE clicks (LIKE customers);
        CREATE TABLE shop.sessions (LIKE customers INCLUDING ALL);
        CREATE TABLE shop.users (id int PRIMARY KEY, password text);
        CREATE TABLE shop.orders (LIKE customers INCLUDING ALL);
        CREATE TABLE refunds (id int PRIMARY KEY, region text, total int);
        INSERT INTO shop.users VALUES (1, 'hunter2');
        INSERT INTO customers VALUES (1);
        SET search_path = shop, public
    """)
    run("docs/change-capture.md", "Mirror a table", **own_topics(db))
    run("docs/tables.md", "Many tables", **own_topics(db))
    run("docs/tables.md", "Filters")
    assert len(db.sink("shop").view("tables")) == 4
    db.sink("shop").flush()
    assert kafka.read_committed(db.topic("users")) == [{"id": 1}] * 2
    found = run("docs/repair.md", "Verify and repair", **{"'orders'": "'customers'"})
    assert found == [[("customers", 0, 0, 0)]] * 2


def test_sinks_as_code(db, run):
    db.sql("""
        CREATE SCHEMA shop;
        CREATE TABLE shop.users (id int PRIMARY KEY, password text);
        CREATE TABLE shop.sessions (id int);
        CREATE TABLE clicks (id int)
    """)
    own = {"envelope = upsert": f"envelope = upsert, topic = {db.topic('{table}')}"}
    run("docs/sinks-as-code.md", "Sinks as code", **own)
    history = db.sink("shop").view("history")
    run("docs/sinks-as-code.md", "The same as a function", **own_topics(db))
    assert [entry for entry in db.sink("shop").view("history") if entry["kind"] == "action"] == [
        entry for entry in history if entry["kind"] == "action"
    ]
    in_view, shown = run("docs/sinks-as-code.md", "Reading a definition")
    assert in_view == shown
    assert "EXCEPT shop.sessions" in shown[0][0]


def test_reading_avro(db, run):
    run("docs/formats.md", "Reading Avro")
    db.sink("orders").flush()
    program = re.search(r"```python\n(.*?)```", (ROOT / "docs/formats.md").read_text(), re.DOTALL)[
        1
    ]
    names = {'"orders"': f'"{db.topic("orders")}"', '"example"': f'"{db.name}"'}
    for text, replacement in (run.replacements | names).items():
        program = program.replace(text, replacement)
    printed = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, check=True
    ).stdout
    assert printed.startswith(b"b'1' {'id': 1, 'amount': Decimal('19.90'), 'tags': ['gift']")


def test_registry(db, run):
    db.sql("CREATE TABLE orders (id int)")
    run(
        "docs/registry.md",
        "Schema registry",
        **{'"format"': f'"topic": "{db.topic("o")}", "format"'},
    )
    assert db.sink("orders").view("sinks")[0]["format"] == "avro"


def test_swapping_a_table(db, run):
    db.sql("""
        CREATE TABLE orders (id int PRIMARY KEY, status text);
        INSERT INTO orders VALUES (1, 'paid'), (2, 'void')
    """)
    sink = db.create_sink("orders", {"envelope": "upsert"})
    sink.flush()
    run("docs/migrations.md", "Tables")
    sink.flush()
    sent = db.rows("SELECT key, value IS NULL FROM kafka_sink.peek(%s)", [sink.name])
    assert sorted(sent) == [("1", False), ("2", False), ("2", True)]


def test_a_connection_as_a_foreign_server(db, run, silent_broker):
    app = db.create_role("app")
    db.sql(f"CREATE TABLE orders (id int); ALTER TABLE orders OWNER TO {app.role}")
    local = {
        "kafka-1:9093,kafka-2:9093": silent_broker,
        "kafka-ca.pem": "ca-certificates.crt",
        " app": f" {app.role}",
    }
    run("docs/security.md", "Set up a connection", **local)
    assert db.value("SELECT options ->> 'server' FROM kafka_sink.sinks") == "kafka"
    db.sql("RESET ROLE")


def test_companion_broker(new_postgres, kafka, topic):
    db = start_companion(new_postgres).db
    *_, messages, _ = run_section("docs/broker.md", "SQL", db, {"'orders'": f"'{topic}'"})
    assert [row[1:] for row in messages] == [(0, '{"total": 12}', "source")]
    run_section("docs/broker.md", "Access", db, {})
    moved = {
        "kafka:9092": kafka.bootstrap,
        "'orders,": f"'{topic},",
        "EXTENSION": "EXTENSION IF NOT EXISTS",
    }
    run_section("docs/broker.md", "Moving to Kafka", db, moved)
    db.sink("move").flush()
    assert [message.key for message in kafka.read(topic)] == [b"customer-7"]
