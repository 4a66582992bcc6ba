"""Rows to text, JSON, LaTeX and frames; arrays to plots. Knows no result type."""
