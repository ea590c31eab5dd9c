"""The faults. Each returns once its damage is done and nothing keeps the sink from recovering."""

import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random

from confluent_kafka import ElectionType, KafkaException

from rig import wait_for
from rig.postgres import StopMode
from rig.proxy import Mishap, Request
from torture.arena import PATIENCE_S, TRANSACTION_TIMEOUT_MS, Arena
from torture.stop_points import (
    AT_LEAST_ONCE_POINTS,
    EXACTLY_ONCE_POINTS,
    RECOVERY_POINTS,
    Process,
)

_LONGER_THAN_A_TRANSACTION_S = TRANSACTION_TIMEOUT_MS / 1000 + 1


@dataclass(frozen=True)
class Fault:
    name: str
    inflict: Callable[[Arena, Random], None]
    weight: int
    in_short_run: bool = True


@dataclass(frozen=True)
class Halt:
    """A sink's two processes, of which one is at a stop point."""

    worker: Process
    writer: Process
    stopped: Process

    def release(self) -> None:
        self.stopped.send(signal.SIGCONT)


def _halt_at(arena: Arena, point: str) -> Halt:
    arena.stop_points.arm(point)
    if point in RECOVERY_POINTS:
        arena.writer().send(signal.SIGKILL)
    return await_halt(arena, point)


def await_halt(arena: Arena, point: str) -> Halt:
    stopped = arena.wait_for(lambda: arena.stop_points.caught(point), f"stop point {point}")
    if point.startswith("worker-"):
        return Halt(stopped, arena.writer(), stopped)
    return Halt(Process(arena.server, stopped.parent), stopped, stopped)


def _await_exit(process: Process) -> None:
    wait_for(lambda: process.gone, f"process {process.pid} to exit", timeout_s=PATIENCE_S)


def _crash(arena: Arena, worker: Process) -> None:
    """Kill the worker, and expect a crash of the server for that moment only."""
    arena.take_notes()
    arena.server.crash(worker.pid)
    arena.server.log.mark()


def _kill_halted_writer(arena: Arena, halt: Halt) -> None:
    halt.writer.send(signal.SIGKILL)
    _await_exit(halt.writer)
    halt.release()


def _kill_halted_worker(arena: Arena, halt: Halt) -> None:
    _crash(arena, halt.worker)
    halt.release()


def _terminate_halted_worker(arena: Arena, halt: Halt) -> None:
    halt.worker.send(signal.SIGTERM)
    halt.release()
    _await_exit(halt.worker)


def _stop_halted_server(arena: Arena, halt: Halt) -> None:
    arena.server.send_signal(arena.server.pid, signal.SIGQUIT)
    if halt.stopped is halt.worker:
        wait_for(lambda: halt.worker.has_pending(signal.SIGQUIT), "the postmaster's signal")
        halt.release()
    arena.server.restart("immediate")
    halt.release()


def _cut_halted_connections(arena: Arena, halt: Halt) -> None:
    arena.proxy.cut()
    halt.release()


def _outwait_transaction(arena: Arena, halt: Halt) -> None:
    time.sleep(_LONGER_THAN_A_TRANSACTION_S)
    halt.release()


DAMAGES: dict[str, Callable[[Arena, Halt], None]] = {
    "writer killed": _kill_halted_writer,
    "worker killed": _kill_halted_worker,
    "worker terminated": _terminate_halted_worker,
    "server stopped": _stop_halted_server,
    "connections cut": _cut_halted_connections,
}


def _damage_at(point: str, damage: str, arena: Arena, _: Random) -> None:
    DAMAGES[damage](arena, _halt_at(arena, point))


def _time_out_in_commit(arena: Arena, chance: Random) -> None:
    _outwait_transaction(arena, _halt_at(arena, chance.choice(EXACTLY_ONCE_POINTS[:5])))


def kill_writer(arena: Arena, _: Random) -> None:
    writer = arena.writer()
    writer.send(signal.SIGKILL)
    _await_exit(writer)


def _freeze_writer(arena: Arena, chance: Random) -> None:
    writer = arena.writer()
    writer.send(signal.SIGSTOP)
    time.sleep(chance.uniform(0.05, 0.8))
    writer.send(signal.SIGCONT)


def _freeze_writer_for_good(arena: Arena, _: Random) -> None:
    writer = arena.writer()
    writer.send(signal.SIGSTOP)
    _await_exit(writer)


def _terminate_worker(arena: Arena, _: Random) -> None:
    worker = arena.worker()
    worker.send(signal.SIGTERM)
    _await_exit(worker)


def _kill_worker(arena: Arena, _: Random) -> None:
    # Frozen first, so that it cannot leave by itself and the server is sure to crash.
    def freeze() -> Process | None:
        worker = arena.worker()
        worker.send(signal.SIGSTOP)
        wait_for(lambda: worker.stopped or worker.gone, "the worker to stop")
        return None if worker.gone else worker

    arena.take_notes()
    _crash(arena, arena.wait_for(freeze, "a worker"))


def _restart_server(mode: StopMode, arena: Arena, _: Random) -> None:
    arena.server.restart(mode)


def _damage_in_a_transaction(
    damage: Callable[[Arena, Random], None], arena: Arena, chance: Random
) -> None:
    """Have the next worker start inside a source transaction, half of which Kafka has."""
    arena.catch_up()
    with arena.workload.stalled_in_a_transaction(chance):
        # With exactly-once, the writer commits that half just before its transaction times out.
        time.sleep(TRANSACTION_TIMEOUT_MS / 1000 if arena.profile.exactly_once else 1)
        damage(arena, chance)


def _cut_connections(arena: Arena, _: Random) -> None:
    arena.proxy.cut()


def _upset_request(request: Request, mishap: Mishap, arena: Arena, chance: Random) -> None:
    """Half the time the writer dies as well, and so never learns what became of its request."""
    trap = arena.proxy.trap(request, mishap)
    if request is Request.INIT_PRODUCER_ID:
        kill_writer(arena, chance)
    arena.wait_for(lambda: trap.sprung, f"a {request.name} request")
    if chance.random() < 0.5:
        kill_writer(arena, chance)
    if mishap is Mishap.DELAYED:
        arena.await_delivery()
        trap.deliver()


def _await_whole_cluster(arena: Arena) -> None:
    """One broker at a time is damaged, as the replication factor allows."""

    def in_sync() -> bool:
        topics = arena.kafka.admin.list_topics(timeout=5).topics.values()
        partitions = [partition for topic in topics for partition in topic.partitions.values()]
        return all(len(each.isrs) == len(each.replicas) and each.leader >= 0 for each in partitions)

    arena.kafka.start()
    wait_for(in_sync, "all replicas", timeout_s=PATIENCE_S, ignoring=(KafkaException,))


def _leaders(arena: Arena) -> list[int]:
    def ask() -> list[int]:
        partitions = (arena.kafka.partitions(topic).values() for topic in arena.topics)
        return [partition.leader for each in partitions for partition in each]

    return wait_for(ask, "metadata", timeout_s=PATIENCE_S, ignoring=(KafkaException,))


def _choose_leader(arena: Arena, chance: Random) -> int:
    _await_whole_cluster(arena)
    leaders = _leaders(arena)
    return max(leaders[int(chance.random() * len(leaders))], 0)


def _kill_broker(arena: Arena, chance: Random) -> None:
    broker = _choose_leader(arena, chance)
    arena.kafka.kill(broker)
    arena.kafka.start(broker, wait=False)


def _freeze_broker(longest_s: float, arena: Arena, chance: Random) -> None:
    broker = _choose_leader(arena, chance)
    arena.kafka.freeze(broker)
    time.sleep(longest_s * chance.uniform(0.7, 1))
    arena.kafka.thaw(broker)


def _change_leader(arena: Arena, chance: Random) -> None:
    """Give partitions back to their preferred leaders; if all have them, shut one leader down."""
    broker = _choose_leader(arena, chance)
    before = _leaders(arena)
    elections = arena.kafka.admin.elect_leaders(ElectionType.PREFERRED).result()
    if any(error is None for error in elections.values()):
        return
    arena.kafka.stop(broker)
    wait_for(lambda: _leaders(arena) != before, "new leaders", timeout_s=PATIENCE_S)
    arena.kafka.start(broker, wait=False)


def _request_faults(exactly_once: bool) -> list[Fault]:
    weights = {Request.PRODUCE: 4, Request.INIT_PRODUCER_ID: 1}
    if exactly_once:
        weights |= {Request.END_TXN: 6, Request.ADD_PARTITIONS_TO_TXN: 1}

    # A late AddPartitionsToTxn would list a partition that got no record, and confuse the checker.
    return [
        Fault(f"{request.name} {mishap.value}", partial(_upset_request, request, mishap), weight)
        for request, weight in weights.items()
        for mishap in Mishap
        if mishap is not Mishap.DELAYED or request is not Request.ADD_PARTITIONS_TO_TXN
    ]


def _stop_point_faults(exactly_once: bool) -> list[Fault]:
    """Every damage at every point. The short run takes a diagonal of that table."""
    points = EXACTLY_ONCE_POINTS if exactly_once else AT_LEAST_ONCE_POINTS
    return [
        Fault(
            f"at {point}, {damage}",
            partial(_damage_at, point, damage),
            weight=2,
            in_short_run=row % len(DAMAGES) == column,
        )
        for row, point in enumerate(points)
        for column, damage in enumerate(DAMAGES)
    ]


def _mid_transaction_faults() -> list[Fault]:
    damages: dict[str, Callable[[Arena, Random], None]] = {
        "writer killed": kill_writer,
        "worker terminated": _terminate_worker,
        "worker killed": _kill_worker,
        "server stopped": partial(_restart_server, "fast"),
    }
    return [
        Fault(
            f"mid-transaction, {name}",
            partial(_damage_in_a_transaction, damage),
            weight=2,
            in_short_run=False,
        )
        for name, damage in damages.items()
    ]


def catalog(exactly_once: bool, brokers: int) -> list[Fault]:
    """All faults that apply. The weights favor those that take little time."""
    faults = [
        Fault("writer killed", kill_writer, 24),
        Fault("writer frozen", _freeze_writer, 6),
        Fault("writer frozen for good", _freeze_writer_for_good, 1, in_short_run=False),
        Fault("worker terminated", _terminate_worker, 14),
        Fault("worker killed", _kill_worker, 8),
        Fault("server stopped, smart", partial(_restart_server, "smart"), 3),
        Fault("server stopped, fast", partial(_restart_server, "fast"), 5),
        Fault("server stopped, immediate", partial(_restart_server, "immediate"), 6),
        Fault("broker killed", _kill_broker, 2, in_short_run=False),
        Fault("broker frozen", partial(_freeze_broker, 1), 4),
        Fault("broker frozen for long", partial(_freeze_broker, 13), 1, in_short_run=False),
        Fault("connections cut", _cut_connections, 6),
        *_request_faults(exactly_once),
        *_stop_point_faults(exactly_once),
        *_mid_transaction_faults(),
    ]
    if exactly_once:
        faults.append(Fault("transaction timed out", _time_out_in_commit, 1, in_short_run=False))
    if brokers >= 3:
        faults.append(Fault("leader changed", _change_leader, 3, in_short_run=False))
    return faults
