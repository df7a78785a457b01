"""Runs a model's code where it can reach nothing. `commands` confines it; `supervisor` limits it."""
