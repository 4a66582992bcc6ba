"""Reading users' files into checked columns. `table.read_table` is the entry point.

`opening` gives each file a `TableFile` of its format, which yields `Chunk`s of Arrow cells. A
`Column` (`numbers`, `categories`, `labels`) checks those cells and converts them to arrays.
"""
