"""Attends to the sinks after a failover as an operator would, and checks what they have sent.

A sink's word counts only as an excuse: for missing rows if it named a gap, for surplus rows if it
named a fork, and for repeated ones if that fork set its snapshot back. What differs comes from the
topics and the tables alone.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field

import psycopg

from failovers.arena import Arena
from failovers.kinds import Kind
from rig import wait_for
from rig.traffic import Route, compare

_FORK = re.compile(r"this server was promoted while behind")
_GAP = re.compile(r"slot .*(is missing|was invalidated|lost its place)")
_SNAPSHOT_AGAIN = "rows of a snapshot may be sent again"


@dataclass
class Excuses:
    """The ids that a sink's topic may lack, have in surplus or repeat, from earlier failovers."""

    missing: set[int] = field(default_factory=set)
    surplus: set[int] = field(default_factory=set)
    repeated: set[int] = field(default_factory=set)


@dataclass
class Failover:
    kind: Kind
    # The sinks for which health.failover_ready did not vouch.
    at_risk: set[Route]
    # Those whose snapshot may have been under way.
    scanning: set[Route]
    forks: set[Route] = field(default_factory=set)
    # For each sink that named a gap, an id above those of all the rows that it gave up.
    gaps: dict[Route, int] = field(default_factory=dict)


class Judge:
    def __init__(self, arena: Arena) -> None:
        self._arena = arena
        self._excuses: defaultdict[Route, Excuses] = defaultdict(Excuses)

    def attend(self, failover: Failover) -> None:
        """Bring every sink back to health, with no command but those that it may ask for."""
        waiting = dict.fromkeys(self._arena.routes(), "")

        def all_healthy() -> bool:
            for route in list(waiting):
                if trouble := self._attend_to(route, failover):
                    waiting[route] = trouble
                else:
                    del waiting[route]
            return not waiting

        wait_for(all_healthy, lambda: f"the sinks to be healthy: {waiting}", timeout_s=90)

    def _attend_to(self, route: Route, failover: Failover) -> str | None:
        """Returns what is still wrong."""
        arena, sink = self._arena, self._arena.sink(route)
        health = sink.health()
        if health["state"] == "failed":
            arena.note(f"  {route.name} failed: {health['problem']}")
            self._answer(route, failover, health["problem"], health["hint"])
        elif sink.view("sinks")[0]["paused"]:
            sink.resume()
        elif health["healthy"]:
            try:
                sink.flush(20)
            except psycopg.DatabaseError as error:
                return str(error)
            return None
        return f"{health['state']}: {health['problem']}"

    def _answer(self, route: Route, failover: Failover, problem: str, hint: str) -> None:
        arena, sink = self._arena, self._arena.sink(route)
        if _GAP.search(problem):
            assert route in failover.at_risk, f"{route.name} was ready to fail over, but: {problem}"
            assert route not in failover.gaps, f"{route.name} names its gap again: {problem}"
            take_over = ", take_over => true" if "take_over" in hint else ""
            arena.db.sql(f"SELECT kafka_sink.resync(%s, snapshot => false{take_over})", [sink.name])
            failover.gaps[route] = arena.traffic.next_id()
        elif _FORK.search(problem):
            assert failover.kind.may_lose_commits, f"nothing was lost, but {route.name}: {problem}"
            assert not route.is_mirror, f"the mirror {route.name} stops at a fork: {problem}"
            assert route not in failover.forks, f"{route.name} names its fork again: {problem}"
            failover.forks.add(route)
            sink.resume()
        else:
            raise AssertionError(f"{route.name} has failed: {problem} ({hint})")

    def check(self, failover: Failover) -> None:
        """Needs the traffic stopped."""
        arena = self._arena
        routes = arena.routes()
        for route in routes:
            arena.sink(route).flush()

        findings = {}
        for route, found in compare(arena.kafka, arena.db, routes).items():
            outcome = "whole"
            if route in failover.gaps:
                outcome = "named a gap"
            elif route in failover.forks:
                outcome = "named a fork"

            if not route.is_mirror:
                excuses = self._excuses[route]
                excuses.missing |= {n for n in found.missing if n < failover.gaps.get(route, 0)}
                if outcome != "whole" and failover.kind.may_lose_commits:
                    excuses.surplus |= found.surplus
                if route in failover.forks & failover.scanning and self._scans_again(route):
                    excuses.repeated |= found.repeated
                found.repeated -= excuses.repeated
                found.missing -= excuses.missing
                found.surplus -= excuses.surplus
            elif outcome == "whole":
                outcome = "equal"
            if found:
                findings[route] = f"{outcome}, yet {found}"
            kind = "mirror" if route.is_mirror else "other"
            arena.counts.outcomes[f"{failover.kind.name}: {kind} {outcome}"] += 1
        assert not findings, findings

    def _scans_again(self, route: Route) -> bool:
        history = self._arena.sink(route).view("history")
        return any(_SNAPSHOT_AGAIN in entry["detail"] for entry in history)
