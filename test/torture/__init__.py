"""Faults under concurrent load, and a checker of what reached Kafka. `make torture` runs it."""
