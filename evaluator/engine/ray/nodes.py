"""Checks that every node has this version of evaluator and can load the scorers."""

import pickle
from collections.abc import Callable, Sequence
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from evaluator import __version__
from evaluator.core.errors import InputError
from evaluator.engine.ray.packaging import PackagedFunction

_CHECK_SECONDS = 300.0  # a scorer may load a model


def live_nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def cpu_count() -> int:
    return int(ray.cluster_resources().get("CPU", 0))


def check_nodes(scorers: Sequence[PackagedFunction]) -> None:
    check = ray.remote(num_cpus=0, max_retries=0)(_make_check())
    pickled, checks = ray.put(pickle.dumps(scorers)), {}
    for node in live_nodes():
        on_node = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        scores = bool(node["Resources"].get("CPU"))
        started = check.options(scheduling_strategy=on_node).remote(pickled if scores else None)
        checks[started] = node["NodeManagerAddress"]
    # A node that is silent or dies meanwhile is not the user's mistake, so the run goes on.
    for finished in ray.wait(list(checks), num_returns=len(checks), timeout=_CHECK_SECONDS)[0]:
        try:
            problem = ray.get(finished)
        except ray.exceptions.RayError:
            continue
        if problem:
            raise InputError(f"--ray: the node {checks[finished]} {problem}")


def _make_check() -> Callable[[bytes | None], str | None]:
    """Return a nested function, which is pickled by value and so runs without evaluator."""
    wanted = __version__

    def check(pickled: bytes | None) -> str | None:
        install = f"Install evaluator {wanted} on every node."
        try:
            import evaluator

            if evaluator.__version__ != wanted:
                return f"has evaluator {evaluator.__version__}. {install}"
            from evaluator.usercode.functions import describe
        except ImportError as error:
            return f"cannot import evaluator ({error}). {install}"
        for scorer in pickle.loads(pickled) if pickled else ():
            try:
                scorer.unpack()
            except (Exception, SystemExit) as error:
                return (
                    f"cannot load {scorer.label}: {describe(error)}. Python files are sent with "
                    "a scorer; the packages and data files that it needs must be on every node."
                )
        return None

    return check
