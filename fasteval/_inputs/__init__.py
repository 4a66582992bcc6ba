"""Errors, and the checks that turn what users pass into plain arrays and options."""
