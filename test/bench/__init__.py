"""Benchmarks. run.py and soak.py are the commands, and docs/performance.md has the method."""
