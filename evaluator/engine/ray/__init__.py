"""Runs calls and Python scorers on Ray. Only the driver plans, admits calls and writes.

Workers only make attempts that the driver has admitted, and run Python scorers. So quotas and the
budget hold for the whole cluster, no disk is shared, and a lost worker costs only its open calls.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # workers import this package too, and need neither
    from evaluator.engine.runners import Transport
    from evaluator.runs.open_run import OpenRun


@contextmanager
def ray_transport(address: str, run: "OpenRun") -> Iterator["Transport"]:
    """Connect to `local`, `auto` or HOST:PORT, and check every node before anything is sent."""
    from evaluator.engine.ray.connection import connected

    # These import Ray, which reads its settings when it is first imported.
    with connected(address):
        from evaluator.engine.ray.checker import RayChecker
        from evaluator.engine.ray.dispatch import Dispatcher
        from evaluator.engine.ray.nodes import check_nodes
        from evaluator.engine.ray.packaging import pack_scorers
        from evaluator.engine.runners import Transport

        scorers = pack_scorers(run)
        check_nodes(list(scorers.values()))
        yield Transport(Dispatcher().sender, RayChecker(scorers))
