"""The run folder: the log, its index and the copies of items. It knows nothing of sweeps."""
