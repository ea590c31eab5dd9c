"""Each way of logging in to a real broker, and each ACL: wrong, then mended with nothing lost."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from psycopg.types.json import Jsonb

from rig import processes
from rig.certificates import Authority
from rig.database import options_clause
from rig.secured import PASSWORDS, SecuredKafka, unsigned_token


@pytest.fixture(scope="module")
def broker(scratch):
    with SecuredKafka(scratch / "secured") as cluster:
        cluster.start()
        yield cluster


@pytest.fixture(scope="module")
def stranger(scratch):
    """An authority that the broker has nothing to do with."""
    return Authority(scratch / "stranger")


@pytest.fixture
def db(db):
    db.create_orders(rows=10)
    return db


@pytest.fixture
def librdkafka_version(db):
    options = Jsonb({"bootstrap.servers": "127.0.0.1:1", "broker.address.family": "many"})
    hint = db.error("SELECT kafka_sink.create_sink('v', NULL, %s)", [options]).message_hint
    return tuple(map(int, re.search(r"version (\d+)\.(\d+)\.(\d+)", hint).groups()))


def login(user):
    return {"sasl.username": user, "sasl.password": PASSWORDS[user]}


def plain(broker):
    return broker.options("SASL") | {"sasl.mechanism": "PLAIN"}


def pem_of(identity):
    return {
        "ssl.certificate.pem": identity.certificate.read_text(),
        "ssl.key.pem": identity.key.read_text(),
    }


def assert_names(sink, state, problem, hint):
    """Both `health` and `validate` give the cause and the fix."""
    health = sink.wait_until(
        state=state, problem=lambda text: state == "failed" or re.search(problem, text or "")
    )
    assert re.search(problem, health["problem"]), health
    assert hint in health["hint"]
    rows = sink.validate()
    assert any(re.search(problem, row["problem"]) and hint in row["fix"] for row in rows), rows


def assert_catches_up(sink, broker):
    sink.database.insert("orders", 10)
    sink.resume()
    sink.flush()
    assert broker.read_committed(sink.topic) == sink.database.rows_as_json("orders")
    assert sink.validate() == []


def test_untrusted_broker_certificate(db, broker, stranger):
    wrong = {"ssl.ca.pem": stranger.certificate.read_text()}
    sink = db.create_sink("orders", broker.options("TLS") | wrong)
    assert_names(sink, "failed", "could not verify the broker's certificate", '"ssl.ca.pem"')
    sink.alter({"ssl.ca.pem": None, "ssl.ca.location": str(broker.authority.certificate)})
    assert_catches_up(sink, broker)


@pytest.mark.parametrize("signer", ["nobody", "stranger"])
def test_client_certificate(db, broker, stranger, signer):
    wrong = pem_of(stranger.issue("client")) if signer == "stranger" else {}
    sink = db.create_sink("orders", broker.options("MTLS") | wrong)
    problem = "refused the sink's certificate" if wrong else "requires a client certificate"
    assert_names(sink, "failed", problem, '"ssl.certificate.pem"')
    right = broker.authority.issue("client", password="key-Hs8-phrase")
    sink.alter(pem_of(right) | {"ssl.key.password": "key-Hs8-phrase"})
    assert_catches_up(sink, broker)


@pytest.mark.parametrize(
    ("listener", "protocol"),
    [
        ("TLS", "plaintext"),
        pytest.param(None, "ssl", marks=pytest.mark.slow),
        pytest.param("SASL", "ssl", marks=pytest.mark.slow),
    ],
)
def test_wrong_protocol(db, broker, listener, protocol):
    address = broker.address(listener) if listener else broker.bootstrap
    wrong = {"bootstrap.servers": address, "security.protocol": protocol}
    sink = db.create_sink("orders", broker.options("TLS") | wrong)
    hint = '"security.protocol"'
    health = sink.wait_until(state="retrying", hint=lambda text: hint in (text or ""))
    assert address in health["problem"]
    assert any(hint in row["fix"] for row in sink.validate())
    sink.alter(broker.options("TLS"))
    assert_catches_up(sink, broker)


def test_mechanism_that_the_broker_lacks(db, broker):
    wrong = {"sasl.mechanism": "SCRAM-SHA-256"}
    sink = db.create_sink("orders", plain(broker) | login("alice") | wrong)
    assert_names(sink, "failed", "supported mechanisms: .*PLAIN", 'Set "sasl.mechanism"')
    sink.alter({"sasl.mechanism": "PLAIN"})
    assert_catches_up(sink, broker)


def test_password_in_a_user_mapping_changes_with_no_restart(db, broker):
    db.create_server("kafka", plain(broker))
    wrong = login("alice") | {"sasl.password": "wrong-Jk5-secret"}
    db.sql(f"CREATE USER MAPPING FOR CURRENT_USER SERVER kafka {options_clause(wrong)}")
    sink = db.create_sink("orders", {"server": "kafka", "delivery.guarantee": "exactly-once"})
    assert_names(sink, "failed", "Invalid username or password", '"sasl.password"')

    alter = "ALTER USER MAPPING FOR CURRENT_USER SERVER kafka "
    db.sql(alter + options_clause(login("alice"), "SET"))
    assert_catches_up(sink, broker)

    # A running sink takes up new credentials by itself: these have no right to its topics.
    with db.inserting("orders"):
        db.sql(alter + options_clause(login("limited"), "SET"))
        sink.wait_for_failure("Topic authorization failed")
        db.sql(alter + options_clause(login("bobby"), "SET"))
    assert_catches_up(sink, broker)


@pytest.mark.parametrize("place", ["sink", "server"])
def test_settings_that_confluent_cloud_prints_for_java(db, broker, place):
    module = "org.apache.kafka.common.security.plain.PlainLoginModule"
    secret = {
        "sasl.jaas.config": f"{module} required username='alice' password='{PASSWORDS['alice']}';"
    }
    settings = plain(broker) | {
        "security.protocol": "SASL_SSL",
        "client.dns.lookup": "use_all_dns_ips",
        "session.timeout.ms": "45000",
        "acks": "all",
        "client.id": "ccloud-java-client",
    }
    if place == "server":
        db.create_server("cloud", settings)
        db.sql(f"CREATE USER MAPPING FOR CURRENT_USER SERVER cloud {options_clause(secret)}")
    sink = db.create_sink("orders", {"server": "cloud"} if place == "server" else settings | secret)
    assert_catches_up(sink, broker)
    assert sum("session.timeout.ms" in notice for notice in db.notices) == 1


def test_scram(db, broker, librdkafka_version):
    broker.set_scram_password("alice", "scram-Rt6-secret")
    scram = {"sasl.mechanism": "SCRAM-SHA-512"}
    sink = db.create_sink("orders", plain(broker) | login("alice") | scram)
    sink.wait_for_failure("could not authenticate")
    sink.alter({"sasl.password": "scram-Rt6-secret"})
    if librdkafka_version < (2, 6, 1):
        sink.resume()
        assert_names(sink, "failed", "could not authenticate", "librdkafka 2.6.1")
        sink.alter(plain(broker) | login("alice"))
    assert_catches_up(sink, broker)


def test_token_file_is_read_again(db, broker, scratch):
    file = scratch / f"{db.name}.token"
    options = {"sasl.mechanism": "OAUTHBEARER", "sasl.oauthbearer.token.file": str(file)}
    sink = db.create_sink("orders", broker.options("SASL") | options)
    assert_names(sink, "retrying", "token file .*No such file", '"sasl.oauthbearer.token.file"')

    writer = sink.writer_pid
    file.write_text(unsigned_token("alice") + "\r\n")
    sink.flush()
    assert sink.writer_pid == writer

    file.write_text(unsigned_token("alice", lifetime_s=-3600))
    sink.resume()
    assert_names(sink, "failed", "invalid_token", "token")
    file.write_text(unsigned_token("alice"))
    assert_catches_up(sink, broker)


@pytest.fixture
def token_endpoint():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            body = json.dumps({"access_token": unsigned_token("alice")}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer((processes.LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://{processes.LOOPBACK}:{server.server_port}/token"
        server.shutdown()


def test_oidc_works_or_is_refused_at_once(db, broker, token_endpoint, librdkafka_version):
    options = broker.options("SASL") | {
        "sasl.mechanism": "OAUTHBEARER",
        "sasl.oauthbearer.method": "oidc",
        "sasl.oauthbearer.client.id": "postgres",
        "sasl.oauthbearer.client.secret": "client-Bm3-secret",
        "sasl.oauthbearer.token.endpoint.url": token_endpoint,
    }
    if librdkafka_version == (2, 0, 2):
        error = db.error("SELECT kafka_sink.create_sink('s', 'orders', %s)", [Jsonb(options)])
        assert "not supported in this build" in error.message_detail
    else:
        assert_catches_up(db.create_sink("orders", options), broker)


def test_each_missing_acl_is_named_and_the_documented_ones_are_enough(db, broker):
    topic, progress, transactional_id = db.topic("orders"), db.topic("progress"), db.topic("id")
    ids = {"progress.topic": progress, "transactional.id": transactional_id}
    db.sql("TRUNCATE orders")
    sink = db.create_sink("orders", plain(broker) | login("limited") | ids)

    # Before it has a row to send, a producer must be allowed to write to some topic.
    assert_names(sink, "failed", "Cluster authorization failed", "Write its topics")
    broker.allow("limited", "WRITE", "TOPIC", db.topic("other"))
    db.insert("orders", 10)
    sink.resume()

    def grant_when_asked(state, operation, kind, name):
        assert_names(sink, state, re.escape(f'"{name}"'), operation.capitalize())
        broker.allow("limited", operation, kind, name)
        sink.resume()

    grant_when_asked("failed", "DESCRIBE", "TOPIC", topic)
    grant_when_asked("retrying", "CREATE", "TOPIC", topic)
    grant_when_asked("failed", "WRITE", "TOPIC", topic)
    sink.flush()
    assert "Read" in db.error("SELECT kafka_sink.peek('orders')").message_hint

    sink.alter({"delivery.guarantee": "exactly-once"})
    grant_when_asked("failed", "DESCRIBE", "TOPIC", progress)
    grant_when_asked("failed", "CREATE", "TOPIC", progress)
    grant_when_asked("failed", "WRITE", "TRANSACTIONAL_ID", transactional_id)
    assert_names(sink, "failed", "could not write to the Kafka transaction", f'"{progress}"')
    broker.allow("limited", "WRITE", "TOPIC", progress)
    sink.resume()
    sink.flush()

    # Only now is there a position to read back.
    sink.resume()
    grant_when_asked("failed", "READ", "TOPIC", progress)
    assert_catches_up(sink, broker)


def test_at_least_once_goes_on_without_each_right_to_its_progress_topic(db, broker):
    progress = db.topic("progress")
    for operation in ["CREATE", "WRITE"]:
        broker.allow("limited", operation, "TOPIC", db.topic("orders"))
    sink = db.create_sink("orders", plain(broker) | login("limited") | {"progress.topic": progress})

    def warnings():
        sink.resume()
        db.insert("orders")
        sink.flush()
        assert sink.health()["healthy"]
        return [row for row in sink.validate() if row["object"] == "progress topic"]

    for operation, failure in [
        ("DESCRIBE", "could not (read|write to)"),
        ("CREATE", "could not create"),
        ("WRITE", "could not write to"),
        ("READ", "could not read"),
    ]:
        [warning] = warnings()
        assert re.search(f"cannot detect .*{failure} progress topic", warning["problem"])
        assert f'Read, Write and Create topic "{progress}"' in warning["fix"]
        broker.allow("limited", operation, "TOPIC", progress)
    assert warnings() == []
    assert sum("cannot detect" in entry["detail"] for entry in sink.view("history")) == 1
    assert_catches_up(sink, broker)


def test_a_repair_names_the_acl_that_it_lacks_and_goes_on_once_it_has_it(db, broker):
    topic = db.topic("orders")
    for operation in ["CREATE", "WRITE", "DESCRIBE_CONFIGS"]:
        broker.allow("limited", operation, "TOPIC", topic)
    sink = db.create_sink("orders", plain(broker) | login("limited") | {"envelope": "upsert"})
    sink.flush()
    db.sql("TRUNCATE orders")

    error = db.error("SELECT kafka_sink.flush('orders')")
    assert "cannot be repaired" in error.message_primary
    assert "Read" in error.message_hint
    health = sink.health()
    assert (health["state"], health["healthy"], health["needs_action"]) == (
        "streaming",
        False,
        True,
    )

    broker.allow("limited", "READ", "TOPIC", topic)
    sink.wait_until(healthy=True)
    assert sink.verify() == [(0, 0, 0)]


@pytest.mark.parametrize("place", ["sink", "mapping"])
def test_no_secret_is_shown(db, broker, place):
    identity = broker.authority.issue("client", password="key-Hs8-phrase")
    secrets = {
        "sasl.username": "alice",
        "sasl.password": "wrong-Jk5-secret",
        "ssl.key.pem": identity.key.read_text(),
        "ssl.key.password": "key-Hs8-phrase",
    }
    options = plain(broker) | {"ssl.certificate.pem": identity.certificate.read_text()}
    if place == "mapping":
        db.create_server("kafka", options)
        db.sql(f"CREATE USER MAPPING FOR PUBLIC SERVER kafka {options_clause(secrets)}")
    given = {"server": "kafka"} if place == "mapping" else options | secrets
    sink = db.create_sink("orders", given | {"debug": "all"})
    sink.wait_for_failure("could not authenticate")
    shown = [str(sink.validate()), str(db.error("SELECT kafka_sink.peek('orders')").message_detail)]

    right = {"sasl.password": PASSWORDS["alice"]}
    if place == "mapping":
        db.sql(f"ALTER USER MAPPING FOR PUBLIC SERVER kafka {options_clause(right, 'SET')}")
    else:
        sink.alter(right)
    assert_catches_up(sink, broker)

    views = db.column("SELECT viewname FROM pg_views WHERE schemaname = 'kafka_sink'")
    shown += [str(db.rows(f"SELECT v::text FROM kafka_sink.{view} v")) for view in views]
    shown += db.column("SELECT kafka_sink.execute('DESCRIBE SINK orders')")
    shown += [db.value("SELECT kafka_sink.metrics()"), db.server.log.text(), *db.notices]
    shown += db.column("SELECT a::text FROM pg_stat_activity a")
    for pid in (sink.worker_pid, sink.writer_pid):
        shown += [Path(f"/proc/{pid}/{name}").read_text() for name in ("cmdline", "environ")]
    for secret in ["-secret", "Hs8", secrets["ssl.key.pem"].splitlines()[1]]:
        assert [text for text in shown if secret in text] == []
