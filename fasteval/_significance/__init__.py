"""Tests between classifiers: Wilcoxon, t, Friedman, and the scoreboard built on them."""
