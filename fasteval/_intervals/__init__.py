"""From replicates to intervals, tests and warnings."""
