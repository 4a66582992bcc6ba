"""Checked rows, and the ways to sort, bin, sweep and sum them."""
