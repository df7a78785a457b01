"""Runs calls and Python functions on Ray. Only the driver plans, admits calls and writes.

Workers only make attempts that the driver has admitted, and run Python functions. So quotas and the
budget hold for the whole cluster, no disk is shared, and a lost worker costs only its open calls.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from evaluator.engine.ray.connection import connected

if TYPE_CHECKING:  # workers import this package too, and need no planner
    from evaluator.planning.checked_run import CheckedRun


@contextmanager
def ray_backends(address: str, checked: "CheckedRun") -> Iterator[tuple[Any, Any]]:
    """Connect and check every node. Yield what makes a model's back end, and that of functions."""
    with connected(address):
        # These import Ray, which reads its settings when it is first imported.
        from evaluator.engine.backends.function import FunctionBackend
        from evaluator.engine.ray.dispatch import RayModelBackend, make_workers
        from evaluator.engine.ray.functions import RayFunctionBackend, pack_functions
        from evaluator.engine.ray.nodes import check_nodes

        packaged = pack_functions(checked)
        check_nodes(list(packaged.values()))
        functions = RayFunctionBackend(packaged, FunctionBackend(checked.functions))
        yield partial(RayModelBackend, make_workers()), functions
