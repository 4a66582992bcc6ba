"""Compiled loops: arrays in, arrays out. They check nothing, so callers validate first."""
