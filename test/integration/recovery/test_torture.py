"""A short run of `make torture`, and single faults whose timing has to be exact."""

import uuid
from contextlib import ExitStack

import pytest

from rig import wait_for
from rig.proxy import Mishap, Request
from torture import evidence
from torture.arena import open_arena, start_brokers
from torture.avro import avro_run
from torture.dead_letters import PROFILE as BAD_ROWS
from torture.faults import DAMAGES, await_halt, catalog
from torture.profile import Profile
from torture.run import torture

SEED = 1


@pytest.fixture(scope="module")
def brokers(scratch):
    with start_brokers(scratch / "torture_kafka", 1) as started:
        yield started


@pytest.fixture
def new_arena(installation, scratch, brokers):
    with ExitStack() as cleanup:

        def create(profile):
            directory = scratch / f"pg_{uuid.uuid4().hex[:8]}"
            return cleanup.enter_context(open_arena(installation, directory, brokers, profile))

        yield create


def start_quiet_sink(arena):
    arena.create_sink()
    arena.workload.commit(10)
    arena.sink.flush()


def commit_and_halt_at(arena, point):
    arena.stop_points.arm(point)
    arena.workload.commit(10)
    return await_halt(arena, point)


def test_exactly_once_survives_each_quick_fault(new_arena):
    faults = [fault for fault in catalog(exactly_once=True, brokers=1) if fault.in_short_run]
    arena = new_arena(Profile())
    report = torture(arena, faults, seed=SEED, count=len(faults), rows=100_000)

    report.verdict.assert_clean()
    assert report.verdict.rows >= 100_000
    assert report.faults.keys() == {fault.name for fault in faults}
    assert report.faults_in_snapshot > 0
    assert all(report.verdict.changes[operation] > 100 for operation in "cud")
    assert arena.database.value("SELECT count(*) FROM journal WHERE old_id <> new_id") > 0


@pytest.mark.parametrize(
    ("guarantee", "damage"),
    [
        ("exactly-once", "writer killed"),
        pytest.param("at-least-once", "worker", marks=pytest.mark.slow),
        pytest.param("exactly-once", "", marks=pytest.mark.slow),
    ],
    ids=["exactly-once", "at-least-once", "each damage"],
)
def test_restart_inside_a_transaction_keeps_its_ordinals(new_arena, guarantee, damage):
    arena = new_arena(Profile(guarantee))
    faults = catalog(arena.profile.exactly_once, brokers=1)
    faults = [fault for fault in faults if fault.name.startswith(f"mid-transaction, {damage}")]
    verdict = torture(arena, faults, seed=SEED, count=len(faults), rows=1000).verdict

    verdict.assert_clean()
    assert verdict.splits >= len(faults) if arena.profile.exactly_once else verdict.repeats > 0


def test_each_row_is_in_its_topic_or_one_dead_letter(new_arena):
    """`make torture-dead-letters` adds all the other faults."""
    arena = new_arena(BAD_ROWS)
    faults = [f for f in catalog(exactly_once=True, brokers=1) if f.in_short_run][::2]
    torture(arena, faults, seed=SEED, count=len(faults), rows=30_000).verdict.assert_clean()

    assert len(list(BAD_ROWS.dead_letters(arena.sink))) > 200
    assert BAD_ROWS.dead_letter_ids(arena.sink)
    stored = arena.database.column("SELECT value FROM kafka_sink.dead_letters")
    assert sorted(message.value for message in arena.kafka.read("dead-letters")) == sorted(stored)


@pytest.mark.slow
def test_avro_survives_the_loss_of_its_registry(new_arena, scratch):
    """`make torture-avro` adds all the other faults."""
    with avro_run(scratch / "torture_registry") as (profile, faults):
        report = torture(new_arena(profile), faults, seed=SEED, count=len(faults), rows=10_000)

    report.verdict.assert_clean()
    assert report.verdict.rows >= 10_000


def test_at_least_once_loses_nothing_at_its_stop_points(new_arena):
    faults = [
        fault
        for fault in catalog(exactly_once=False, brokers=1)
        if fault.in_short_run and fault.name.startswith(("at ", "PRODUCE"))
    ]
    arena = new_arena(Profile("at-least-once"))
    report = torture(arena, faults, seed=SEED, count=len(faults), rows=20_000)

    report.verdict.assert_clean()
    assert report.verdict.rows >= 20_000


def test_checker_fails_when_the_position_is_left_out_of_the_transaction(new_arena):
    """Leaves Kafka as such a writer would: with an epoch's rows, and the position before them."""
    arena = new_arena(Profile(options={"progress.topic": (progress := uuid.uuid4().hex)}))
    start_quiet_sink(arena)
    evidence.await_markers(arena.kafka, progress)
    earlier = arena.kafka.read(progress)[-1]

    halt = commit_and_halt_at(arena, "after-commit")
    producer = arena.kafka.producer()
    producer.produce(progress, earlier.value, earlier.key)
    assert producer.flush(60) == 0
    DAMAGES["writer killed"](arena, halt)

    assert arena.judge().counts["duplicate"] == 40


def test_commit_request_that_arrives_late_does_not_commit_the_next_transaction(new_arena):
    """librdkafka repeats the request, and the broker cannot tell which transaction each is for."""
    arena = new_arena(Profile())
    start_quiet_sink(arena)
    trap = arena.proxy.trap(Request.END_TXN, Mishap.DELAYED)
    for _ in range(2):
        arena.workload.commit(10)
        arena.sink.flush()
    assert trap.sprung

    evidence.await_markers(arena.kafka, topic := arena.database.topic("single"))
    written = arena.kafka.end_offsets(topic)[0]
    halt = commit_and_halt_at(arena, "worker-before-end-epoch")
    wait_for(lambda: arena.kafka.end_offsets(topic)[0] >= written + 10, "the rows")
    trap.deliver()
    DAMAGES["writer killed"](arena, halt)

    arena.judge().assert_clean()
