"""Tries every node before anything is sent: has it this evaluator, and can it load the scorers?"""

import pickle
from collections.abc import Callable, Sequence
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from evaluator import __version__
from evaluator.engine.cluster.parcel import Parcel
from evaluator.errors import InputError

_PATIENCE = 300.0  # a scorer may load a model


def live_nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def cpu_count() -> int:
    return int(ray.cluster_resources().get("CPU", 0))


def check_nodes(parcels: Sequence[Parcel]) -> None:
    trial = ray.remote(num_cpus=0, max_retries=0)(_make_trial())
    pickled, trials = ray.put(pickle.dumps(parcels)), {}
    for node in live_nodes():
        there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        scores = bool(node["Resources"].get("CPU"))
        started = trial.options(scheduling_strategy=there).remote(pickled if scores else None)
        trials[started] = node["NodeManagerAddress"]
    # A node that is silent or dies meanwhile is no mistake of the user's: the run does without it.
    for finished in ray.wait(list(trials), num_returns=len(trials), timeout=_PATIENCE)[0]:
        try:
            problem = ray.get(finished)
        except ray.exceptions.RayError:
            continue
        if problem:
            raise InputError(f"--ray: the node {trials[finished]} {problem}")


def _make_trial() -> Callable[[bytes | None], str | None]:
    """A nested function travels by value, so it runs even where evaluator is missing."""
    wanted = __version__

    def trial(pickled: bytes | None) -> str | None:
        install = f"Install evaluator {wanted} on every node."
        try:
            import evaluator

            if evaluator.__version__ != wanted:
                return f"has evaluator {evaluator.__version__}. {install}"
            from evaluator.sweep.functions import describe
        except ImportError as error:
            return f"cannot import evaluator ({error}). {install}"
        for parcel in pickle.loads(pickled) if pickled else ():
            try:
                parcel.unpack()
            except (Exception, SystemExit) as error:
                return (
                    f"cannot load {parcel.label}: {describe(error)}. Python files are sent with "
                    "a scorer; the packages and data files that it needs must be on every node."
                )
        return None

    return trial
