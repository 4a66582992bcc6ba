"""`evaluate` and `compare` on rows that are read in passes: Dask columns and large files."""
