"""The public functions of a test set, and their results."""
