"""The integration tests' fixtures.

Most tests take `db` and `kafka`, which share one server and one broker. A test that restarts,
reconfigures or freezes either one makes its own with `new_postgres` or `new_kafka`.
Likewise, `registry` is a shared schema registry, and `new_registry` makes one to break.

PG_CONFIG               the server to build for and test
COPT                    more compiler flags, such as -fsanitize=undefined
KAFKA_SINK_TEST_BROKER  host:port of a running broker to share; `make broker` starts one
KAFKA_SINK_TEST_OLD_PG_CONFIG  the server that pg_upgrade starts from; by default PG_CONFIG's
KAFKA_SINK_TEST_IMAGE_PG_CONFIG  the server, of 18 or later, to build the extension image for
KAFKA_SINK_TEST_RELEASE a version to test in place of the work tree, to see that a new test fails
KAFKA_SINK_TEST_KEEP    keeps the scratch directory, with its logs and data
"""

import os
import socket
import uuid
from contextlib import ExitStack

import pytest

from rig import Apicurio, Installation, Kafka, KafkaCluster, Postgres, SmallRegistry
from rig.pair import Pair
from rig.paths import discard, scratch_directory

# The servers that a test uses, whose logs decide its outcome and explain its failure.
SERVERS = pytest.StashKey[list[Postgres]]()


def watch_log(request, server):
    server.log.mark()
    request.node.stash.setdefault(SERVERS, []).append(server)


def fail_on_crash(server):
    if crashes := server.log.unexpected_crashes():
        pytest.fail("\n".join([f"a crash in {server.name}:", *crashes]), pytrace=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        for server in item.stash.get(SERVERS, []):
            if server.log.path.exists():  # a crash is reported after a private server has gone
                report.sections.append((f"log of {server.name}", server.log.tail()))
    return report


def pytest_xdist_setupnodes(config):
    """Parallel test processes share one broker."""
    if not os.environ.get("KAFKA_SINK_TEST_BROKER"):
        cleanup = ExitStack()
        config.add_cleanup(cleanup.close)
        directory = cleanup.enter_context(scratch_directory())
        cluster = cleanup.enter_context(KafkaCluster(directory, heap_mb=1024))
        cluster.start()
        os.environ["KAFKA_SINK_TEST_BROKER"] = cluster.bootstrap


@pytest.fixture(scope="session")
def scratch():
    with scratch_directory() as directory:
        yield directory


@pytest.fixture(scope="session")
def installation(scratch):
    return Installation(scratch, release=os.environ.get("KAFKA_SINK_TEST_RELEASE"))


@pytest.fixture(scope="session")
def kafka(scratch):
    """The shared broker. Name topics with `db.topic()` or `topic`."""
    if address := os.environ.get("KAFKA_SINK_TEST_BROKER"):
        yield Kafka(address)
        return
    with KafkaCluster(scratch / "kafka") as cluster:
        cluster.start()
        yield Kafka(cluster.bootstrap)


@pytest.fixture(scope="session")
def shared_postgres(installation, scratch):
    with Postgres(installation, scratch / "shared") as server:
        server.initdb()
        yield server


@pytest.fixture
def watch(request):
    """For a server that no other fixture made: a crash in its log fails the test."""
    with ExitStack() as cleanup:

        def add(server):
            watch_log(request, server)
            cleanup.callback(fail_on_crash, server)

        yield add


@pytest.fixture
def topic():
    """A topic name that no other test uses."""
    return f"test_{uuid.uuid4().hex[:12]}"


@pytest.fixture
def silent_broker():
    """The address of a listener that accepts connections and never answers."""
    with socket.create_server(("127.0.0.1", 0), backlog=100) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"


@pytest.fixture
def closed_port():
    """An address that is ours, and refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def default_brokers(request):
    """Gives the shared broker's address, and starts it only when asked."""
    return lambda: request.getfixturevalue("kafka").bootstrap


@pytest.fixture
def new_db(request, shared_postgres, default_brokers):
    """Makes databases on the shared server; takes the arguments of `Postgres.create_database`."""
    server = shared_postgres
    server.default_brokers = default_brokers
    watch_log(request, server)
    if not server.running:
        server.start()

    with ExitStack() as cleanup:
        cleanup.callback(fail_on_crash, server)

        def create(*arguments, **options):
            database = server.create_database(*arguments, **options)
            cleanup.callback(database.drop)
            return database

        yield create

        # After a crash, leave the next test a server that works.
        if server.log.unexpected_crashes():
            server.restart("immediate")


@pytest.fixture
def db(new_db):
    """A fresh database with the extension, on the shared server."""
    return new_db()


@pytest.fixture
def new_postgres(request, installation, scratch, default_brokers):
    """Makes private servers: empty ones, base backups (`copy_of`), standbys (`standby_of`) or
    copies of a disk (`snapshot_of`)."""
    with ExitStack() as cleanup:

        def create(
            settings=None,
            *,
            copy_of=None,
            standby_of=None,
            snapshot_of=None,
            installation=installation,
            start=True,
            **initdb_options,
        ):
            original = copy_of or standby_of or snapshot_of
            inherited = original.settings if original else {}
            directory = scratch / f"pg_{uuid.uuid4().hex[:8]}"
            server = Postgres(
                installation, directory, inherited | (settings or {}), default_brokers
            )
            watch_log(request, server)
            cleanup.callback(discard, server.data)
            cleanup.callback(fail_on_crash, server)
            cleanup.enter_context(server)

            if snapshot_of:
                server.restore_disk_snapshot(snapshot_of)
            elif original:
                server.restore_base_backup(original, standby=standby_of is not None)
            else:
                server.initdb(**initdb_options)
            if start:
                server.start()
            return server

        yield create


@pytest.fixture
def pair(new_postgres):
    return Pair(new_postgres)


@pytest.fixture
def new_kafka(scratch):
    """Makes private clusters; takes the arguments of `KafkaCluster` after its directory."""
    with ExitStack() as cleanup:

        def create(*arguments, start=True, **options):
            directory = scratch / f"kafka_{uuid.uuid4().hex[:8]}"
            cleanup.callback(discard, directory)
            cluster = cleanup.enter_context(KafkaCluster(directory, *arguments, **options))
            if start:
                cluster.start()
            return cluster

        yield create


@pytest.fixture(scope="session")
def registry(scratch):
    """The shared schema registry. Subjects differ as long as topics do."""
    with SmallRegistry(scratch / "registry") as server:
        server.start()
        yield server


@pytest.fixture(scope="module")
def apicurio(scratch):
    """A registry that we did not write. A subject has no compatibility level until given one."""
    with Apicurio(scratch / f"apicurio_{uuid.uuid4().hex[:8]}") as server:
        server.start()
        yield server


@pytest.fixture
def new_registry(scratch):
    """Makes private schema registries; takes the keyword arguments of `SmallRegistry`."""
    with ExitStack() as cleanup:

        def create(*, start=True, **options):
            directory = scratch / f"registry_{uuid.uuid4().hex[:8]}"
            server = cleanup.enter_context(SmallRegistry(directory, **options))
            if start:
                server.start()
            return server

        yield create
