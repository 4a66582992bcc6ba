"""The pipeline from a source of rows to replicates."""
