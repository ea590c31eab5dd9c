"""Measures throughput, memory and recovery, beside references that read the same WAL."""

from bench.command import main
from bench.companion_broker import companion
from bench.encoders import encoders
from bench.large_row import large_row
from bench.memory import memory
from bench.outbox import dead_letters, emit
from bench.recovery import recovery
from bench.repair import repair
from bench.throughput import bulk, single

if __name__ == "__main__":
    main(
        __doc__,
        {
            "encoders": encoders,
            "bulk": bulk,
            "single": single,
            "memory": memory,
            "large-row": large_row,
            "recovery": recovery,
            "repair": repair,
            "emit": emit,
            "dead-letters": dead_letters,
            "companion": companion,
        },
        runs=3,
    )
