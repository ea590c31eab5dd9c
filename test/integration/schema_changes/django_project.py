"""A Django project with the app "shop", whose models a test rewrites from one release to the next.

Django reads the models once in a process, and takes long to import. So this file is also a program
that imports it once, and forks for each request.
"""

import importlib
import json
import os
import subprocess
import sys
import traceback
from collections.abc import Mapping
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from textwrap import dedent
from typing import Any, Self

from django.core.management import execute_from_command_line

_PRELOADED = [
    "psycopg",
    "django.contrib.auth.password_validation",
    "django.core.management.commands.makemigrations",
    "django.core.management.commands.migrate",
    "django.template.defaulttags",
    "django.urls",
]


class DjangoProject:
    """Lives in `directory` for the length of a `with` block. `database` is Django's setting."""

    def __init__(self, directory: Path, database: Mapping[str, Any]) -> None:
        self._app = directory / "shop"
        (self._app / "migrations").mkdir(parents=True)
        (self._app / "__init__.py").touch()
        (self._app / "migrations" / "__init__.py").touch()
        settings = {
            "DATABASES": {"default": {"ENGINE": "django.db.backends.postgresql", **database}},
            "DEFAULT_AUTO_FIELD": "django.db.models.AutoField",
            "INSTALLED_APPS": ["django.contrib.contenttypes", "django.contrib.auth", "shop"],
            "SECRET_KEY": "only for tests",
        }
        (directory / "settings.py").write_text(
            "".join(f"{name} = {value!r}\n" for name, value in settings.items())
        )
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        # Without -B, Python could take models that changed within a second from its cache.
        self._process = subprocess.Popen(
            [sys.executable, "-B", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            env=inherited | {"PYTHONPATH": str(directory), "DJANGO_SETTINGS_MODULE": "settings"},
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def edit_models(self, replacements: Mapping[str, str]) -> None:
        """Replace every occurrence of each text, which must have one."""
        path = self._app / "models.py"
        text = path.read_text()
        for old, new in replacements.items():
            assert old in text, f"the models have no {old!r}"
            text = text.replace(old, new)
        path.write_text(text)

    def write_models(self, text: str) -> None:
        (self._app / "models.py").write_text(dedent(text))

    def manage(self, *commands: list[str], answers: str = "") -> str:
        """Run commands of manage.py, and return their output. `answers` is what a user types."""
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        print(json.dumps([commands, answers]), file=self._process.stdin, flush=True)
        output, failure = json.loads(self._process.stdout.readline())
        assert failure is None, f"{commands} failed:\n{output}\n{failure}"
        return str(output)

    def shell(self, code: str) -> None:
        """Run code that has every model in scope."""
        self.manage(["shell", "--command", dedent(code)])


def _run(commands: list[list[str]], answers: str) -> tuple[str, str | None]:
    sys.stdin = StringIO(answers)
    with redirect_stdout(StringIO()) as output:
        try:
            for command in commands:
                execute_from_command_line(["manage.py", *command])
        except (Exception, SystemExit):
            return output.getvalue(), traceback.format_exc()
    return output.getvalue(), None


def _serve() -> None:
    for module in _PRELOADED:
        importlib.import_module(module)
    for request in sys.stdin:
        if (child := os.fork()) == 0:
            print(json.dumps(_run(*json.loads(request))), flush=True)
            os._exit(0)
        if os.waitpid(child, 0)[1] != 0:
            sys.exit("Django has crashed")


if __name__ == "__main__":
    _serve()
