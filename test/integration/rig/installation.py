"""A private PostgreSQL installation that holds this work tree's build of the extension."""

import os
import shutil
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from rig import processes
from rig.paths import CACHE, ROOT

SUPERUSER = "postgres"

RELEASES = {"0.1.0": "eb36004c05c914243bcfe14e67e95826f6f5ea18"}


def _repository_with(commit: str, scratch: Path) -> Path:
    """This one, unless it is a shallow clone: then one in `scratch`, filled from the origin."""
    with suppress(RuntimeError):
        processes.run(["git", "-C", ROOT, "cat-file", "-e", commit])
        return ROOT
    try:
        origin = processes.run(["git", "-C", ROOT, "remote", "get-url", "origin"]).strip()
        processes.run(["git", "init", "--bare", scratch])
        processes.run(["git", "-C", scratch, "fetch", "--depth=1", origin, commit])
    except RuntimeError as error:
        raise RuntimeError(f"this test needs a clone whose history has commit {commit}") from error
    return scratch


def release_sources(version: str) -> Path:
    """A release's files, from the repository's history. Its build stays with them in the cache."""
    sources = CACHE / f"release-{version}"
    if not sources.exists():
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            archive, unpacked = Path(scratch, "sources.tar"), Path(scratch, "sources")
            commit = RELEASES[version]
            repository = _repository_with(commit, Path(scratch, "history"))
            processes.run(["git", "-C", repository, "archive", "--output", archive, commit])
            shutil.unpack_archive(archive, unpacked)
            # Another test process may have got there first.
            with suppress(OSError):
                unpacked.rename(sources)
    return sources


class Installation:
    """Builds for `pg_config` (by default $PG_CONFIG), with the flags in $COPT, into `directory`.

    A `bare` one lacks the extension, until something installs it under `root`. With `release`, a
    version in `RELEASES`, it holds that instead of the work tree's build. Our
    `assertions` are on, unless speed is to be measured.
    """

    def __init__(
        self,
        directory: Path,
        pg_config: str | None = None,
        *,
        bare: bool = False,
        release: str | None = None,
        assertions: bool = True,
    ) -> None:
        pg_config = pg_config or os.environ.get("PG_CONFIG") or "pg_config"
        flags = os.environ.get("COPT", "") + " -DKS_ASSERTIONS" * assertions
        self._build_environment = os.environ | {"PG_CONFIG": pg_config, "COPT": flags}
        self.root = directory / "install"
        sources = release_sources(release) if release else ROOT
        stage: processes.Command = [sources / "tools" / "stage.sh", self.root, *["--bare"] * bare]
        self.bindir = Path(processes.run(stage, env=self._build_environment).strip())

        self._templates = directory / "templates"
        self._templates.mkdir()
        processes.give_to_server_user(self._templates)

        # The user's own libpq and locale settings must not reach the scratch servers.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        self.environment = inherited | {"LC_ALL": "C"}

    def install_work_tree(self) -> None:
        """Install this work tree's build over what is there, as `make install` does."""
        make: processes.Command = [ROOT / "tools" / "build.sh", "install", f"DESTDIR={self.root}"]
        processes.run(make, env=self._build_environment)

    def run(self, program: str, *arguments: str | Path, stdin: str = "") -> str:
        """Run one of PostgreSQL's programs as the server's user, and return its output."""
        command = processes.as_server_user([self.bindir / program, *arguments])
        return processes.run(command, stdin=stdin, env=self.environment)

    @cached_property
    def major_version(self) -> int:
        return int(self.run("pg_config", "--version").split()[1].partition(".")[0])

    @cached_property
    def compression(self) -> str:
        """The method for large values: lz4, unless the server was built without it."""
        return "lz4" if "--with-lz4" in self.run("pg_config", "--configure") else "pglz"

    @cached_property
    def setting_names(self) -> set[str]:
        return {
            line.split("\t")[0] for line in self.run("postgres", "--describe-config").split("\n")
        }

    def initdb(self, data: Path, encoding: str = "UTF8") -> None:
        """Make a data directory by copying a template. The copies share a system identifier."""
        template = self._templates / encoding
        if not template.exists():
            self.initdb_afresh(template, encoding)
        processes.run(["cp", "--archive", template, data])

    def initdb_afresh(self, data: Path, encoding: str = "UTF8") -> None:
        options = [f"--username={SUPERUSER}", f"--encoding={encoding}", "--auth=trust", "--no-sync"]
        self.run("initdb", *options, data)
