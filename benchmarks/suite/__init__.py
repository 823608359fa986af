"""The asv suite. docs/benchmarking.md has the commands."""
