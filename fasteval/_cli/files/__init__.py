"""From the files that people have to checked columns. `table.read_table` is the way in."""
