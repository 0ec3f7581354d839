"""Comparisons with peers (`python -m benchmarks.NAME`), and the asv suites."""
