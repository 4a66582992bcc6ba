"""The door for tables: from `data` and the names of columns to columns, whole or in batches.

`door.Inputs` is the entry point. Frames in memory give their columns as they are (`frames`). Files
and lazy tables are `CellSource`s, which yield `Chunk`s of Arrow cells to the one `reader`. A
`Column` converts those cells, and leaves the checks of their values to `_inputs`.
"""
