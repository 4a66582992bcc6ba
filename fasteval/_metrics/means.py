"""Metrics of means."""

from fasteval._metrics.definition import Definition

DEFINITIONS: list[Definition] = []
