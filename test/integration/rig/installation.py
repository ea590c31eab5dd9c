"""A private PostgreSQL installation that holds this work tree's build of the extension."""

import os
from functools import cached_property
from pathlib import Path

from rig import processes
from rig.paths import ROOT

SUPERUSER = "postgres"


class Installation:
    """Builds for `pg_config` (by default $PG_CONFIG), with the flags in $COPT, into `directory`.

    A `bare` one lacks the extension, until something installs it under `root`.
    """

    def __init__(
        self, directory: Path, pg_config: str | None = None, *, bare: bool = False
    ) -> None:
        pg_config = pg_config or os.environ.get("PG_CONFIG") or "pg_config"
        self.root = directory / "install"
        stage: processes.Command = [ROOT / "tools" / "stage.sh", self.root, *["--bare"] * bare]
        self.bindir = Path(processes.run(stage, env=os.environ | {"PG_CONFIG": pg_config}).strip())

        self._templates = directory / "templates"
        self._templates.mkdir()
        processes.give_to_server_user(self._templates)

        # The user's own libpq and locale settings must not reach the scratch servers.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        self.environment = inherited | {"LC_ALL": "C"}

    def run(self, program: str, *arguments: str | Path, stdin: str = "") -> str:
        """Run one of PostgreSQL's programs as the server's user, and return its output."""
        command = processes.as_server_user([self.bindir / program, *arguments])
        return processes.run(command, stdin=stdin, env=self.environment)

    @cached_property
    def major_version(self) -> int:
        return int(self.run("pg_config", "--version").split()[1].partition(".")[0])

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
