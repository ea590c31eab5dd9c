"""The property test of migrations. docs/testing.md describes it."""
