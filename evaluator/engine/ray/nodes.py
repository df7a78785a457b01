"""Checks that every node has this version of evaluator and can load the functions."""

from collections.abc import Sequence
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from evaluator import __version__
from evaluator.core.errors import InputError
from evaluator.usercode.packaging import PackagedFunction
from evaluator.usercode.worker import inspect_functions

_CHECK_SECONDS = 300.0  # a function may load a model


def live_nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def cpu_count() -> int:
    return int(ray.cluster_resources().get("CPU", 0))


def check_nodes(functions: Sequence[PackagedFunction]) -> None:
    check = ray.remote(num_cpus=0, max_retries=0)(_find_problem)
    stored, checks = ray.put(functions), {}
    for node in live_nodes():
        on_node = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        loads = stored if node["Resources"].get("CPU") else ()
        started = check.options(scheduling_strategy=on_node).remote(__version__, loads)
        checks[started] = node["NodeManagerAddress"]
    # A node that is silent or dies meanwhile is not the user's mistake, so the run goes on.
    for finished in ray.wait(list(checks), num_returns=len(checks), timeout=_CHECK_SECONDS)[0]:
        try:
            problem = ray.get(finished)
        except ray.exceptions.RayTaskError:  # the check itself could not be imported there
            problem = f"cannot import evaluator {__version__}. Install it on every node."
        except ray.exceptions.RayError:
            continue
        if problem:
            raise InputError(f"--ray: the node {checks[finished]} {problem}")


def _find_problem(version: str, functions: Sequence[PackagedFunction]) -> str | None:
    """Say what is wrong with the node that runs this."""
    if version != __version__:
        return f"has evaluator {__version__}. Install evaluator {version} on every node."
    for function in functions:
        try:
            inspect_functions({0: function}, callable)
        except InputError as error:
            problem = str(error)
            return (
                f"cannot load {function.label}: {problem.rstrip('.')}. Python files are sent with "
                "a function; the packages and data files that it needs must be on every node."
            )
    return None
