"""The extension's files may be outside the server's own directories, as under an operator."""

import re
import shutil
import uuid
from pathlib import Path

import pytest

from rig import EXACTLY_ONCE, Installation
from rig.companion.server import start_companion

EXTENSIONS = ["kafka_sink", "kafka_sink_broker"]
WRITER = "kafka_sink_writer"


def directory(installation, name):
    return Path(installation.run("pg_config", f"--{name}").strip())


def copy_files(source, target):
    target.mkdir(parents=True, exist_ok=True)
    for file in source.glob("kafka_sink*"):
        shutil.copy(file, target)


@pytest.fixture(scope="module")
def bare(installation, scratch):
    """Lacks our libraries. Only before 18, where nothing else works, it has our control files."""
    bare = Installation(scratch / f"bare_{uuid.uuid4().hex[:8]}", bare=True)
    if bare.major_version < 18:
        copy_files(*(directory(each, "sharedir") / "extension" for each in (installation, bare)))
    return bare


@pytest.fixture
def new_home(installation, scratch):
    """Makes directories that hold the extension, in lib/ and share/extension/."""

    def create():
        home = scratch / f"home_{uuid.uuid4().hex[:8]}"
        copy_files(directory(installation, "pkglibdir"), home / "lib")
        copy_files(directory(installation, "sharedir") / "extension", home / "share/extension")
        return home

    return create


@pytest.fixture
def home(new_home):
    return new_home()


@pytest.fixture
def paths(bare, home):
    settings = {"dynamic_library_path": f"$libdir:{home}/lib"}
    if bare.major_version >= 18:
        settings["extension_control_path"] = f"$system:{home}/share"
    return settings


def assert_delivers(db, kafka):
    db.create_orders(rows=10)
    sink = db.create_sink("orders", EXACTLY_ONCE)
    db.insert("orders", 10)
    sink.flush()
    assert kafka.read_committed(sink.topic) == db.rows_as_json("orders")
    return sink


def test_validate_sets_up_a_server_whose_path_was_only_the_sessions(
    new_postgres, bare, home, paths, kafka
):
    unset = ["dynamic_library_path", "shared_preload_libraries", "output_plugin_libraries"]
    server = new_postgres(paths | dict.fromkeys(unset), installation=bare)
    db = server.create_database(extension=False)
    db.sql(f"SET dynamic_library_path = '{paths['dynamic_library_path']}'")
    db.sql("CREATE EXTENSION kafka_sink")
    for fix in db.column("SELECT fix FROM kafka_sink.validate()"):
        db.sql(fix)
    server.restart()

    assert db.rows("SELECT * FROM kafka_sink.validate()") == []
    sink = assert_delivers(db, kafka)
    assert Path(f"/proc/{sink.writer_pid}/exe").readlink() == home / "lib" / WRITER

    copy = server.create_database(extension=False)
    db.dump_into(copy)
    assert copy.column("SELECT name FROM kafka_sink.sinks") == [sink.name]


def test_libraries_preloaded_by_their_paths(new_postgres, bare, home, paths):
    preload = {
        "shared_preload_libraries": f"{home}/lib/kafka_sink.so, {home}/lib/kafka_sink_broker"
    }
    companion = start_companion(lambda own: new_postgres(own, installation=bare), paths | preload)
    db = companion.server.create_database()
    db.create_orders(rows=10)
    sink = db.create_sink("orders", {"bootstrap.servers": companion.bootstrap})
    sink.flush()
    assert len(companion.read(sink.topic)) == 10
    assert "WARNING" not in companion.server.log.text()


def test_the_writer_is_taken_from_nowhere_else(new_postgres, home):
    """Not from the server's directory, which here has one."""
    db = new_postgres({"dynamic_library_path": f"{home}/lib:$libdir"}).create_database()
    db.create_orders(rows=1)
    db.create_sink("orders")
    (home / "lib" / WRITER).unlink()

    error = db.error("SELECT kafka_sink.preview('orders')")

    assert f'could not execute "{home}/lib/{WRITER}"' in error.message_primary
    assert "beside its library" in error.message_hint


def test_a_second_copy_of_a_library_is_refused(new_postgres, installation, home):
    preloaded = [f"{home}/lib/{name}" for name in EXTENSIONS]
    server = new_postgres({"shared_preload_libraries": ", ".join(preloaded)})
    assert f'does not lead to "{home}/lib/kafka_sink.so"' in server.log.text()
    assert f'Put "{home}/lib" first in "dynamic_library_path"' in server.log.text()

    errors = [server.admin.error(f"CREATE EXTENSION {name}") for name in EXTENSIONS]

    assert all("cannot load a second copy" in error.message_primary for error in errors)
    assert str(directory(installation, "pkglibdir")) in errors[0].message_primary
    assert preloaded[0] in errors[0].message_detail

    server.reload({"dynamic_library_path": f"{home}/lib:$libdir"})
    assert server.create_database().rows("SELECT * FROM kafka_sink.validate()") == []


def test_health_reads_the_control_file_that_the_server_finds(
    new_postgres, bare, home, new_home, paths
):
    if bare.major_version < 18:
        pytest.skip("extension_control_path came with PostgreSQL 18")
    first = new_home() / "share"
    paths["extension_control_path"] = f"$system:{first}:{home}/share"
    db = new_postgres(paths, installation=bare).create_database()
    db.create_orders()
    sink = db.create_sink("orders")
    sink.wait_until(healthy=True)
    control = first / "extension/kafka_sink.control"

    def problem_with(version):
        line = f"default_version = '{version}'"
        control.write_text(re.sub("default_version.*", line, control.read_text()))
        return sink.health()["problem"]

    assert "0.10.0 is installed" in problem_with("0.10.0")
    assert f'"{control}" is of kafka_sink 0.1.0, and "{home}/lib/' in problem_with("0.1.0")
    control.unlink()
    assert sink.health()["problem"] is None


def test_an_updated_database_is_upgraded_to_a_server_with_the_files_elsewhere(
    new_postgres, scratch, topic, bare, paths, kafka
):
    """It was created from the control files of 0.1.0, which named the server's own directory."""
    own = Installation(scratch / topic)
    controls = {
        file: file.read_text() for file in directory(own, "sharedir").glob("*/kafka_sink*.control")
    }
    old = new_postgres(installation=own)
    db = old.create_database(extension=False)
    for file, text in controls.items():
        file.write_text(text.replace("module_pathname = '", "module_pathname = '$libdir/"))
        db.sql(f"CREATE EXTENSION {file.stem} VERSION '0.1.0'")
        file.write_text(text)
        db.sql(f"ALTER EXTENSION {file.stem} UPDATE")
    old.stop()

    new = new_postgres(paths, installation=bare, start=False, own_identity=True)
    new.upgrade_from(old)
    new.start()

    assert_delivers(new.database(db.name), kafka)
