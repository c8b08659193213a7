"""Benchmarks. Each compares assay with a baseline in the same run: `python -m benchmarks`."""
