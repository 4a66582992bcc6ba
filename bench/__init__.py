"""Benchmarks and the coverage study. docs/performance.md and docs/intervals.md describe them."""
