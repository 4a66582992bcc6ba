"""Drawing resamples and turning them into intervals. Only `bins` knows about metrics."""
