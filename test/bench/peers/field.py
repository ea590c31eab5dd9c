"""What the sections of one run share: the pipelines, Debezium's workers, and the chart."""

from contextlib import ExitStack

from bench.command import Effort
from bench.lab import AT_LEAST_ONCE, EXACTLY_ONCE, Lab, progress
from bench.peers import tuning
from bench.peers.chart import Panel
from bench.peers.pipelines import DebeziumPipeline, Pipeline, SinkPipeline, Wal2jsonPipeline
from bench.peers.race import Race
from bench.peers.workloads import Inserts
from rig import Connect

_WARM_UP_TRANSACTIONS = 250
_MOST_WARM_UP_ROUNDS = 5
_STILL_RISING = 1.1


class Field:
    def __init__(self, lab: Lab, effort: Effort, cleanup: ExitStack) -> None:
        self.lab = lab
        self.effort = effort
        self.panels: list[Panel] = []
        self.sink = SinkPipeline("debezium", AT_LEAST_ONCE)
        self.exact_sink = SinkPipeline("debezium", EXACTLY_ONCE)
        self.append = SinkPipeline("append", AT_LEAST_ONCE)
        self.wal2json = Wal2jsonPipeline()
        self._cleanup = cleanup
        self._debeziums: dict[str, Pipeline] = {}

    def debezium(self, guarantee: str = AT_LEAST_ONCE) -> Pipeline:
        """Warmed up, along with the broker. Exactly-once is a setting of a whole worker."""
        if guarantee not in self._debeziums:
            progress(f"starting Kafka Connect for {guarantee}, and warming it up")
            pipeline = DebeziumPipeline(self._start_worker(guarantee), guarantee)
            self._warm_up(pipeline, self.exact_sink if guarantee == EXACTLY_ONCE else self.sink)
            self._debeziums[guarantee] = pipeline
        return self._debeziums[guarantee]

    def _warm_up(self, debezium: Pipeline, sink: Pipeline) -> None:
        """Until the Java compiler has stopped making Debezium faster."""
        race = Race(Inserts("warm-up", self.effort.scaled(_WARM_UP_TRANSACTIONS), 1000))
        race.stream(self.lab, [debezium, sink], 1)
        for _ in range(1, _MOST_WARM_UP_ROUNDS):
            race.stream(self.lab, [debezium], 1)
            *earlier, latest = race.rates(debezium.label)
            if latest < max(earlier) * _STILL_RISING:
                return
        print(f"\n{debezium.label} was still getting faster when its warm-up ended.", flush=True)

    def _start_worker(self, guarantee: str) -> Connect:
        is_exact = guarantee == EXACTLY_ONCE
        worker = Connect(
            self.lab.directory / f"connect-{guarantee}",
            self.lab.kafka,
            tuning.WORKER | tuning.EXACTLY_ONCE_WORKER if is_exact else tuning.WORKER,
            distributed=is_exact,
            heap_mb=tuning.HEAP_MB,
            jvm_options=tuning.JVM_OPTIONS,
        )
        self._cleanup.enter_context(worker).start()
        worker.wait_until_ready()
        return worker
