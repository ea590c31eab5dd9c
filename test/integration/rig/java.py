"""Command lines for the Java programs in Apache Kafka's jars."""

from collections.abc import Sequence

from rig.paths import CACHE, ROOT

# Trades peak speed for a quick start. A benchmark's broker should do without.
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")


def java_command(
    main_class: str, *, heap_mb: int = 256, jvm_options: Sequence[str] = QUICK_START
) -> list[str]:
    jars = CACHE / "kafka"
    if not jars.is_dir():
        raise RuntimeError(f"Kafka is not in {jars}; run tools/install-deps.sh test")
    return [
        "java",
        f"-Xmx{heap_mb}m",
        "-XX:-UsePerfData",
        *jvm_options,
        "-Dfile.encoding=UTF-8",
        f"-Dlog4j2.configurationFile={ROOT / 'test' / 'kafka' / 'log4j2.properties'}",
        "-cp",
        f"{jars}/*",
        main_class,
    ]
