"""One episode: a new database and sink, and rounds of migrations and faults, each with a check.

The seed fixes the set-up, the statements and the faults. It cannot fix how they interleave with
the sink's work, so a failure may take a few runs to show again.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import TypeVar

from migrations import checks, faults, of_columns, of_tables, writes
from migrations.arena import SERVER_SETTINGS, Arena, Setup
from migrations.faults import Fault, Kill
from migrations.step import Kind, Step
from rig import Installation, Kafka, Postgres, Registry, SmallRegistry
from rig.paths import discard

KINDS = [*of_columns.KINDS, *of_tables.KINDS]

# A repair for one migration hides a repair that another lacks, so some rounds are short.
_ROUND_LENGTHS = (4, 12, 40, 60, 80)

_TRANSACTIONS_PER_FAULT = 4

# The ways to run migrations, each with its first and its last statement, and its weight.
_WRAPPINGS = {
    "outside a transaction": ("", "", 9),
    "in a transaction": ("BEGIN", "COMMIT", 9),
    "rolled back": ("BEGIN", "ROLLBACK", 1),
    "rolled back to a savepoint": ("BEGIN; SAVEPOINT s", "ROLLBACK TO s", 1),
}

Card = TypeVar("Card", Kind, Fault | Kill)


@dataclass
class Counts:
    migrations: Counter[str] = field(default_factory=Counter)
    wrappings: Counter[str] = field(default_factory=Counter)
    events: Counter[str] = field(default_factory=Counter)


def _deal(cards: Sequence[Card], rng: Random) -> Iterator[Card]:
    while True:
        deck = [card for card in cards for _ in range(card.weight)]
        rng.shuffle(deck)
        yield from deck


class _Episode:
    def __init__(self, arena: Arena) -> None:
        self.arena = arena
        self.rng = arena.rng
        self.counts = Counts(events=arena.events)
        self.kinds = _deal(KINDS, self.rng)
        self.faults = _deal(faults.FAULTS, self.rng)
        self.kills: list[Kill] = []
        self.has_crashed = False

    def play_round(self, length: int) -> None:
        arena = self.arena
        goal = self.counts.migrations.total() + length
        self.has_crashed = False
        names = [str(table) for table in arena.model.main]
        with writes.in_background(arena.database, names, self.rng.random()):
            while (left := goal - self.counts.migrations.total()) > 0:
                if self.rng.randrange(_TRANSACTIONS_PER_FAULT) == 0:
                    self._inflict(next(self.faults))
                self._migrate(min(left, self.rng.choice([1, 1, 1, 2, 3])))
                self._strike(may_crash=not self.has_crashed)
        faults.resume(arena)
        checks.check_promises(arena)
        arena.events["round checked"] += 1

    def _inflict(self, fault: Fault | Kill) -> None:
        if isinstance(fault, Kill):
            self.kills.append(fault)
            return
        self.arena.note(fault.name)
        self.arena.events[fault.name] += fault.inflict(self.arena)

    def _strike(self, *, may_crash: bool) -> None:
        """A sink that crashes the server twice in a row is stopped on purpose."""
        for kill in [] if self.arena.is_paused else self.kills:
            if (may_crash or not kill.crashes_server) and kill.strike(self.arena):
                self.arena.note(kill.name)
                self.arena.events[kill.name] += 1
                self.has_crashed |= kill.crashes_server
                self.kills.remove(kill)
                return

    def _migrate(self, count: int) -> None:
        arena = self.arena
        weights = [weight for _, _, weight in _WRAPPINGS.values()]
        (wrapping,) = self.rng.choices(list(_WRAPPINGS), weights)
        first, last, _ = _WRAPPINGS[wrapping]
        committed = deepcopy(arena.model)
        touched: set[str] = set()

        if first:
            arena.run(first)
        for _ in range(count):
            kind, step = self._choose(rows_wait=arena.is_paused or bool(first))
            arena.note(f"{kind.name}, {wrapping}")
            touched.add(step.table.schema)
            for statement in kind.statements(step):
                arena.run(statement)
                self._write_beside(step, touched if first else set())
                self._strike(may_crash=False)
            self.counts.migrations[kind.name] += 1
            self.counts.wrappings[wrapping] += 1
        if last:
            arena.run(last)
        if last.startswith("ROLLBACK"):
            arena.model = committed
        if last.startswith("ROLLBACK TO"):
            arena.run(writes.random_write(self.rng.choice(committed.main), self.rng))
            arena.run("COMMIT")

    def _choose(self, *, rows_wait: bool) -> tuple[Kind, Step]:
        arena, tables = self.arena, self.arena.model.main
        kind = next(kind for kind in self.kinds if any(map(kind.fits, tables)))
        table = self.rng.choice([table for table in tables if kind.fits(table)])
        return kind, Step(arena.model, table, self.rng, arena.database, arena.numbers, rows_wait)

    def _write_beside(self, step: Step, uncommitted_schemas: set[str]) -> None:
        """The model does not hold for another session where a transaction has changed it."""
        arena, rng = self.arena, self.rng
        tables = arena.model.tables()
        near = [table for table in tables if table is step.table] * 3 + arena.model.others[-2:]
        if near and step.chance(0.6):
            arena.run(writes.random_write(rng.choice(near), rng))

        if uncommitted_schemas:
            near = [table for table in arena.model.main if table.schema not in uncommitted_schemas]
        if near and step.chance(0.3):
            arena.run_in_second_session(writes.random_write(rng.choice(near), rng))


@contextmanager
def _open_arena(
    installation: Installation, kafka: Kafka, directory: Path, seed: int
) -> Iterator[Arena]:
    with ExitStack() as cleanup:
        directory.mkdir(mode=0o755)
        cleanup.callback(discard, directory)
        registry: Registry | None = None
        if Setup.of_seed(seed).is_avro:
            registry = cleanup.enter_context(SmallRegistry(directory / "registry"))
            registry.start()
            # Another type or key makes a schema that a stricter registry would refuse.
            registry.client.set_compatibility(level="NONE")
        server = cleanup.enter_context(Postgres(installation, directory / "pg", SERVER_SETTINGS))
        server.initdb()
        server.start()
        arena = Arena(server, kafka, registry, seed)
        cleanup.callback(arena.second.close)
        try:
            yield arena
            crashes = server.log.unexpected_crashes()
            assert not crashes, "\n".join(crashes)
        except Exception as error:
            error.add_note("The statements:\n" + "\n".join(arena.transcript))
            error.add_note(f"The server's log ends:\n{server.log.tail(30)}")
            error.add_note(f"The episode with seed {seed} ({arena.setup}) has failed.")
            raise
        server.stop("immediate")
        kafka.delete_topics(*(name for name in kafka.topics() if arena.database.name in name))


def play(
    installation: Installation, kafka: Kafka, scratch: Path, seed: int, migrations: int
) -> Counts:
    """Raises the first broken promise, with notes that give the seed and the statements."""
    with _open_arena(installation, kafka, scratch / f"episode_{seed}", seed) as arena:
        episode = _Episode(arena)
        arena.create_sink()
        while (left := migrations - episode.counts.migrations.total()) > 0:
            episode.play_round(min(left, arena.rng.choice(_ROUND_LENGTHS)))
    return episode.counts
