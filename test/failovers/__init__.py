"""Seeded failovers in a cluster of three servers. docs/testing.md describes them."""
