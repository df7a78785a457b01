"""A resumable, high-throughput batch evaluator for language models.

The names in `__all__` are the public interface, and every other module is private. Each name is
imported on first use, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evaluator import fake, stats
    from evaluator.api import Run, arun, import_logs, load, plan, run
    from evaluator.core.errors import EvaluatorError, InputError
    from evaluator.report.compare.compare import compare
    from evaluator.report.compare.gate import gate
    from evaluator.report.labels.agreement import agreement
    from evaluator.report.labels.sample import draw_labels
    from evaluator.report.report import Report
    from evaluator.sweep.settings import Sweep

__version__ = "0.1.0"
__all__ = [
    "EvaluatorError",
    "InputError",
    "Report",
    "Run",
    "Sweep",
    "agreement",
    "arun",
    "compare",
    "draw_labels",
    "fake",
    "gate",
    "import_logs",
    "load",
    "plan",
    "run",
    "stats",
]

_HOMES = {
    "EvaluatorError": "core.errors",
    "InputError": "core.errors",
    "Report": "report.report",
    "Run": "api",
    "Sweep": "sweep.settings",
    "agreement": "report.labels.agreement",
    "arun": "api",
    "compare": "report.compare.compare",
    "draw_labels": "report.labels.sample",
    "gate": "report.compare.gate",
    "import_logs": "api",
    "load": "api",
    "plan": "api",
    "run": "api",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"evaluator.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"evaluator.{name}")
    raise AttributeError(f"module 'evaluator' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
