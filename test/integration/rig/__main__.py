"""Runs a Kafka broker in the foreground, for many test runs to share: `python -m rig [PORT]`."""

import argparse
import contextlib
import signal

from rig.broker import KafkaCluster
from rig.paths import scratch_directory


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m rig", description=__doc__)
    parser.add_argument("port", type=int, nargs="?", help="default: a free one")
    port = parser.parse_args().port

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        contextlib.suppress(KeyboardInterrupt),
        scratch_directory() as directory,
        KafkaCluster(directory, ports=[port] if port else None, heap_mb=1024) as cluster,
    ):
        cluster.start()
        print(f"export KAFKA_SINK_TEST_BROKER={cluster.bootstrap}", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
