"""Checks the rules of docs/architecture.md about the files under src/, and prints each breach.

A module is a .c file together with the header of the same name.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# Each program's folders, lowest first. A folder may include itself, those before it, and common.
# "." stands for the files directly in the program's folder, such as its entry point.
LAYERS = {
    "common": "base options batch ipc",
    "server": (
        "base catalog slot ipc shmem standby rows decode worker control"
        " options tables commands ddl repair inspect statement api ."
    ),
    "writer": "runtime format envelope envelope/debezium registry kafka readback send requests .",
    "broker": "base codec store net group serve api .",
}

# The headers of other projects, and the only folders that may include them.
LIBRARIES = {
    "postgres.h": ("server/", "broker/"),
    "librdkafka/": ("writer/kafka/",),
    "curl/": ("writer/registry/",),
    "jansson.h": ("writer/registry/", "writer/readback/"),
    "avro.h": ("writer/registry/", "writer/readback/"),
}

# Code that runs only in background workers. The library's entry point registers them.
PRIVATE_FOLDERS = {"server/worker/": ("server/worker/", "server/module.c")}

# Each program links its own implementation of this.
INTERFACES = {"common/base/alloc.h"}

INCLUDE = re.compile(r'^#\s*include ["<]([^">]+)[">]', re.MULTILINE)
DECLARATION = re.compile(r"^extern [^;(]*?(\w+)\(", re.MULTILINE)
INLINE_FUNCTION = re.compile(r"^static [^;(\n]*\n(\w+)\(", re.MULTILINE)
ID_TEST = re.compile(r"(?:[=!]=|case)\s+(KS_(?:FORMAT|ENVELOPE)_(?!UNSET)\w+)")

Sources = dict[str, str]
"""The text of each file, by its path below src/."""


def module_of(path: str) -> str:
    return path[: -len(".c")]


def layer_of(path: str) -> tuple[str, int] | None:
    """A file's program and the rank of its folder there, or None if LAYERS lacks the folder."""
    program, _, rest = path.partition("/")
    folders = LAYERS.get(program, "").split()
    folder = str(PurePosixPath(rest).parent)
    return (program, folders.index(folder)) if folder in folders else None


def may_include(path: str, header: str) -> bool:
    here, there = layer_of(path), layer_of(header)
    if here is None or there is None:
        return True  # The folder itself is reported.
    return there[1] <= here[1] if here[0] == there[0] else there[0] == "common"


def headers_reached(path: str, sources: Sources) -> set[str]:
    """All that a file includes, itself or through other headers of ours."""
    reached: set[str] = set()
    unread = [path]
    while unread:
        found = set(INCLUDE.findall(sources.get(unread.pop(), ""))) - reached
        reached |= found
        unread += found
    return reached


def check_folders(sources: Sources) -> Iterator[str]:
    for path, text in sources.items():
        if layer_of(path) is None:
            yield f"{path}: its folder is not in LAYERS of tools/check_layout.py"
        for header in INCLUDE.findall(text):
            if header in sources and not may_include(path, header):
                yield f"{path}: includes {header}, from a folder that it may not use"
        for header in sorted(headers_reached(path, sources)):
            for prefix, users in (LIBRARIES | PRIVATE_FOLDERS).items():
                if header.startswith(prefix) and not path.startswith(users):
                    yield f"{path}: includes {header}, which is for {' and '.join(users)} alone"


def check_cycles(sources: Sources) -> Iterator[str]:
    uses: dict[str, set[str]] = {}
    for path, text in sources.items():
        used = {module_of(header) for header in INCLUDE.findall(text) if header in sources}
        uses.setdefault(module_of(path), set()).update(used - {module_of(path)})
    while True:
        try:
            graphlib.TopologicalSorter(uses).prepare()
            return
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            yield f"{cycle[0]}: is in a cycle of includes: {' -> '.join(cycle)}"
            uses[cycle[0]].remove(cycle[1])


def check_declarations(sources: Sources) -> Iterator[str]:
    """A header that spoke for other files would hide who calls whom, and with it a cycle."""
    for path, text in sources.items():
        if not path.endswith(".h") or path in INTERFACES:
            continue
        twin = sources.get(module_of(path) + ".c", "")
        for function in DECLARATION.findall(text):
            if f"\n{function}(" not in twin:
                yield f"{path}: declares {function}(), which its own .c file does not define"


def check_comments(sources: Sources) -> Iterator[str]:
    """A message's decoder may share the comment of its encoder."""
    for path, text in sources.items():
        if not text.startswith(f"/*\n * {PurePosixPath(path).name}\n *\t\t"):
            yield f"{path}: does not open with its name and its job"
        if not path.endswith(".h"):
            continue
        for function in [*DECLARATION.finditer(text), *INLINE_FUNCTION.finditer(text)]:
            is_second_of_pair = function[1].startswith("ks_decode_")
            if not is_second_of_pair and not text.endswith("*/\n", 0, function.start()):
                yield f"{path}: {function[1]}() has no comment above it"


def check_traits(sources: Sources) -> Iterator[str]:
    for path, text in sources.items():
        for name in ID_TEST.findall(text):
            yield f"{path}: tests for {name}, where it should ask for a trait"


def check(sources: Sources) -> list[str]:
    checks = (check_folders, check_cycles, check_declarations, check_comments, check_traits)
    return [breach for each in checks for breach in each(sources)]


def main() -> int:
    root = Path(__file__).parent.parent / "src"
    paths = sorted(root.rglob("*.[ch]"))
    breaches = check({str(path.relative_to(root)): path.read_text("utf-8") for path in paths})
    for breach in breaches:
        print(f"src/{breach}")
    return 1 if breaches else 0


if __name__ == "__main__":
    sys.exit(main())
