"""Runs lm-eval's own `Task` objects: one process builds their requests, and a worker scores them.

Only `built` is imported by a run's own process. The other modules import lm-eval.
"""
