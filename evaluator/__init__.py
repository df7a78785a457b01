"""A resumable, high-throughput batch evaluator for language models.

The names in `__all__`, `evaluator.stats` and `evaluator.fake` are the public interface. Each is
imported on first use, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evaluator import stats
    from evaluator.api import arun, load, run
    from evaluator.errors import EvaluatorError, InputError
    from evaluator.report.run import Run
    from evaluator.sweep.settings import Sweep

__version__ = "0.1.0"
__all__ = ["EvaluatorError", "InputError", "Run", "Sweep", "arun", "load", "run", "stats"]

_HOMES = {
    "EvaluatorError": "errors",
    "InputError": "errors",
    "Run": "report.run",
    "Sweep": "sweep.settings",
    "arun": "api",
    "load": "api",
    "plan": "api",
    "run": "api",
}


def __getattr__(name: str) -> Any:
    if name == "stats":
        return import_module("evaluator.stats")
    if name not in _HOMES:
        raise AttributeError(f"module 'evaluator' has no attribute {name!r}")
    return getattr(import_module(f"evaluator.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
