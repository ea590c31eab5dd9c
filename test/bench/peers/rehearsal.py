"""Leads up to a timed race: a full check of each pipeline, warming up, and sizing the backlog."""

from collections.abc import Sequence
from functools import partial

from bench.lab import Lab, progress
from bench.peers.pipelines import DebeziumPipeline, Pipeline, SinkPipeline
from bench.peers.race import Race
from bench.peers.workloads import Workload

_MOST_WARM_UP_ROUNDS = 12
_MOST_CALIBRATION_ROUNDS = 5
_STILL_RISING = 1.1

# A calibration is timed for this share of a timed run.
_CALIBRATION_SHARE = 0.2

# The machine's speed drifts by a third or more, and a short run is slower than a long one.
_MARGIN = 1.75

# With less than this left after the first round, a later one might run out of backlog.
_LEAST_MARGIN = 1.25


def warm_up(lab: Lab, workload: Workload, debezium: Pipeline, best_rate: float) -> None:
    """Until the Java compiler has stopped making Debezium faster at this kind of change.

    That takes two rounds in a row, since one may have been slowed by chance.
    """
    level_rounds = 0
    for _ in range(_MOST_WARM_UP_ROUNDS):
        # No rehearsal lasts a minute, so this too sends the whole backlog.
        (rate,) = Race(lab, workload, [debezium], 60).rates(debezium.label)
        level_rounds = level_rounds + 1 if rate < best_rate * _STILL_RISING else 0
        if level_rounds == 2:
            return
        best_rate = max(best_rate, rate)
    print(f"\n{debezium.label} was still getting faster when its warm-up ended.", flush=True)


def _lasting(workload: Workload, seconds: float, rate: float) -> Workload:
    return workload.scaled(rate * seconds * _MARGIN / workload.rows)


def _calibrate(
    lab: Lab, workload: Workload, pipelines: Sequence[Pipeline], best_rate: float, timed_s: float
) -> float:
    """The highest rate of any pipeline, once the broker's compiler has stopped raising it."""
    short_s = timed_s * _CALIBRATION_SHARE
    for n in range(_MOST_CALIBRATION_ROUNDS):
        progress("calibrating")
        race = Race(lab, _lasting(workload, short_s, best_rate), pipelines, short_s)
        rates = {pipeline: race.rates(pipeline.label)[0] for pipeline in pipelines}
        earlier, best_rate = best_rate, max(best_rate, race.best_rate())
        if n > 0 and best_rate < earlier * _STILL_RISING:
            break
        pipelines = sorted(rates, key=rates.__getitem__)[-2:]
    return best_rate


def _rehearse(
    lab: Lab, workload: Workload, pipelines: Sequence[Pipeline], timed_s: float
) -> Workload:
    """Returns the workload at a size that the fastest pipeline cannot drain in `timed_s`."""
    if not pipelines:
        return workload

    progress("rehearsing, and reading every message back")
    rehearsal = Race(lab, workload, pipelines, None)

    # Each guarantee has a Java process of its own.
    debeziums = {p.guarantee: p for p in pipelines if isinstance(p, DebeziumPipeline)}
    for debezium in debeziums.values():
        progress(f"warming up {debezium.label}")
        warm_up(lab, workload, debezium, rehearsal.rates(debezium.label)[0])

    # A rehearsal is too short to tell which is the fastest, and it finds the broker cold.
    sinks = [pipeline for pipeline in pipelines if isinstance(pipeline, SinkPipeline)]
    rate = _calibrate(lab, workload, sinks or pipelines, rehearsal.best_rate(), timed_s)
    return _lasting(workload, timed_s, rate)


def rehearse_and_race(
    lab: Lab,
    workload: Workload,
    pipelines: Sequence[Pipeline],
    timed_s: float,
    *,
    rounds: int,
    with_decoding: bool,
) -> Race:
    """Begins once more, with a larger backlog, if the first round shows the calibration was low."""
    run = partial(
        Race, lab, pipelines=pipelines, timed_s=timed_s, rounds=rounds, with_decoding=with_decoding
    )
    sized = _rehearse(lab, workload, pipelines, timed_s)
    highest_rate = sized.rows / timed_s / (_LEAST_MARGIN if rounds > 1 else 1)
    race = run(sized, give_up_above=highest_rate)
    if all(race.rates(pipeline.label)[0] <= highest_rate for pipeline in pipelines):
        return race
    progress("the backlog is too small; beginning again")
    return run(_lasting(workload, timed_s, race.best_rate()))
