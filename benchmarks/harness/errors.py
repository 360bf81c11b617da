class BenchmarkError(Exception):
    """The run is invalid; the message says why."""
