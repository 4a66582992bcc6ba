"""Benchmarks and the coverage study. docs/performance.md and docs/coverage.md describe them."""
