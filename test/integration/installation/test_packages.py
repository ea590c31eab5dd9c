"""Each way of getting the extension installs outside the work tree, and delivers rows."""

import json
import os
import re
import shutil
import subprocess
import tarfile
import uuid
from pathlib import Path

import pytest

from rig import EXACTLY_ONCE, Installation, processes
from rig.companion.server import start_companion
from rig.installation import release_sources
from rig.paths import ROOT

pytestmark = [pytest.mark.packages, pytest.mark.timeout(900)]

# What CloudNativePG 1.30 sets unasked, but for logging, archiving, TLS and addresses.
CLOUDNATIVE_PG_DEFAULTS = {
    "allow_alter_system": "off",
    "dynamic_shared_memory_type": "posix",
    "full_page_writes": "on",
    "hot_standby": "true",
    "max_parallel_workers": 32,
    "max_replication_slots": 32,
    "max_worker_processes": 32,
    "restart_after_crash": "false",
    "shared_memory_type": "mmap",
    "wal_keep_size": "512MB",
    "wal_level": "logical",
    "wal_log_hints": "on",
    "wal_receiver_timeout": "5s",
    "wal_sender_timeout": "5s",
}


@pytest.fixture
def bare(scratch):
    return Installation(scratch / f"bare_{uuid.uuid4().hex[:8]}", bare=True)


def configure_as_the_image_does(installation):
    [sample] = installation.root.rglob("postgresql.conf.sample")
    settings = processes.run([ROOT / "docker" / "settings.sh", installation.bindir / "postgres"])
    text = sample.read_text() + settings

    # It is a link to the system's.
    sample.unlink()
    sample.write_text(text)


@pytest.fixture
def assert_delivers(bare, new_postgres, kafka):
    def check():
        configure_as_the_image_does(bare)
        left_to_the_sample = ["shared_preload_libraries", "wal_level", "output_plugin_libraries"]
        server = new_postgres(dict.fromkeys(left_to_the_sample), installation=bare)
        db = server.create_database(extension=False)
        db.sql((ROOT / "docker" / "init.sql").read_text())
        assert db.rows("SELECT * FROM kafka_sink.validate()") == []
        db.sql("CREATE EXTENSION kafka_sink_broker")
        db.create_orders(rows=50)
        sink = db.create_sink("orders", {"delivery.guarantee": "exactly-once"})
        db.insert("orders", 50)
        sink.flush()
        assert kafka.read_committed(sink.topic) == db.rows_as_json("orders")

    return check


@pytest.fixture(scope="module")
def installation():
    """Stands in for the work tree's build, which nothing here may use."""


def make(directory, *arguments):
    return processes.run(["make", "--silent", "--directory", directory, *arguments]).strip()


def install_from_source(directory, bare):
    make(directory, f"--jobs={os.cpu_count()}")
    make(directory, "install", f"DESTDIR={bare.root}")
    shutil.rmtree(directory)


@pytest.fixture(scope="module")
def package():
    def untracked():
        return processes.run(["git", "-C", ROOT, "status", "--porcelain"])

    before = untracked()
    path = Path(make(ROOT, "deb"))
    assert untracked() == before
    return path


@pytest.fixture
def dpkg(bare, tmp_path):
    """Installs into `bare`, and checks dependencies against a copy of this machine's packages."""
    for name in ("info", "updates"):
        (tmp_path / name).mkdir()
    shutil.copy("/var/lib/dpkg/status", tmp_path)
    shutil.copy("/var/lib/dpkg/info/format", tmp_path / "info")
    elsewhere = [f"--instdir={bare.root}", f"--admindir={tmp_path}", f"--log={tmp_path}/log"]
    command = ["dpkg", *elsewhere, "--force-not-root", "--force-bad-path", "--no-triggers"]
    return lambda *arguments: processes.run([*command, *arguments])


def test_debian_package(package, dpkg, bare, assert_delivers):
    dpkg("--install", package)

    assert "librdkafka1" in processes.run(["dpkg-deb", "--field", package, "Depends"])
    assert_delivers()
    dpkg("--purge", package.name.partition("_")[0])
    assert list(bare.root.rglob("kafka_sink*")) == []


def test_lintian_accepts_the_debian_package(package):
    processes.run(["lintian", "--fail-on=error,warning", package])


def test_debian_package_replaces_that_of_the_release(package, dpkg, bare, new_postgres, kafka):
    # With these flags the release's build is the one that the other tests have left in the cache.
    flags = {"COPT": os.environ.get("COPT", "") + " -DKS_ASSERTIONS"}
    script = release_sources("0.1.0") / "tools" / "deb.sh"
    dpkg("--install", processes.run([script], env=os.environ | flags).strip())
    server = new_postgres(installation=bare)
    db = server.create_database()
    db.create_orders(rows=50)
    sink = db.create_sink("orders", EXACTLY_ONCE)
    sink.flush()

    assert "over (0.1.0-1)" in dpkg("--install", package)
    server.restart()
    db.sql("ALTER EXTENSION kafka_sink UPDATE")

    db.insert("orders", 50)
    sink.flush()
    assert kafka.read_committed(sink.topic) == db.rows_as_json("orders")


def unpack_read_only(archive, directory):
    """Returns the image's root, and its labels."""
    shutil.unpack_archive(archive, directory / "layout")
    [tag] = processes.run(["umoci", "list", "--layout", directory / "layout"]).split()
    image = f"--image={directory}/layout:{tag}"
    processes.run(["umoci", "unpack", "--rootless", image, directory / "bundle"])
    labels = json.loads((directory / "bundle" / "config.json").read_text())["annotations"]
    root = (directory / "bundle" / "rootfs").rename(directory / "kafka-sink")
    processes.run(["chmod", "--recursive", "a-w", root])
    return root, labels


def libraries_of(*files):
    listing = processes.run(["ldd", *files])
    return {Path(path).resolve() for path in re.findall(r"(/\S+) \(", listing)}


def mapped_files(pid):
    return set(map(Path, re.findall(r" (/.*)", Path(f"/proc/{pid}/maps").read_text())))


def test_extension_image(scratch, topic, new_postgres, kafka, request):
    pg_config = os.environ["KAFKA_SINK_TEST_IMAGE_PG_CONFIG"]
    bare = Installation(scratch / topic, pg_config, bare=True)
    root, labels = unpack_read_only(make(ROOT, "image", f"PG_CONFIG={pg_config}"), scratch / topic)
    request.addfinalizer(lambda: processes.run(["chmod", "--recursive", "u+w", root]))
    assert labels["io.cloudnativepg.image.base.pgmajor"] == str(bare.major_version)
    assert {path.name for path in root.iterdir()} == {"lib", "licenses", "share", "system"}
    assert (root / "licenses" / "librdkafka1" / "copyright").is_file()

    settings = CLOUDNATIVE_PG_DEFAULTS | {
        "extension_control_path": f"$system:{root}/share",
        "dynamic_library_path": f"$libdir:{root}/lib",
        "shared_preload_libraries": "kafka_sink,kafka_sink_broker",
    }
    companion = start_companion(lambda own: new_postgres(own, installation=bare), settings)
    db = companion.server.create_database()
    assert db.rows("SELECT * FROM kafka_sink.validate()") == []
    db.create_orders(rows=50)
    sink = db.create_sink("orders", EXACTLY_ONCE)
    db.insert("orders", 50)
    sink.flush()
    assert kafka.read_committed(sink.topic) == db.rows_as_json("orders")

    # This machine has the same libraries, and may supply only those that Debian's server needs.
    writer = root / "lib/kafka_sink_writer"
    bundled = set((root / "system").iterdir())
    assert {writer, root / "system/librdkafka.so.1", *bundled} <= mapped_files(sink.writer_pid)
    assert root / "system/libsnappy.so.1" in mapped_files(companion.worker_pid)
    debians = processes.run([os.environ.get("PG_CONFIG", "pg_config"), "--bindir"]).strip()
    assert libraries_of(*(root / "lib").iterdir()) - bundled <= libraries_of(f"{debians}/postgres")


def test_source_archive(bare, assert_delivers, tmp_path):
    with tarfile.open(make(ROOT, "dist")) as archive:
        archive.extractall(tmp_path)
    [directory] = tmp_path.iterdir()

    meta = json.loads((directory / "META.json").read_text())
    assert directory.name == f"{meta['name']}-{meta['version']}"
    controls = {path.stem: path.read_text() for path in directory.rglob("*.control")}
    assert meta["provides"].keys() == controls.keys()
    for name, provided in meta["provides"].items():
        assert (directory / provided["file"]).is_file()
        assert f"default_version = '{provided['version']}'" in controls[name]

    install_from_source(directory, bare)
    assert_delivers()


def test_clone(bare, assert_delivers, tmp_path):
    subprocess.run(["git", "clone", "--quiet", ROOT.as_uri(), tmp_path / "clone"], check=True)
    install_from_source(tmp_path / "clone", bare)
    assert_delivers()
