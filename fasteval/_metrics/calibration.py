"""Metrics of calibration."""

from fasteval._metrics.definition import Definition

DEFINITIONS: list[Definition] = []
