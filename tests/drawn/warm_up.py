"""Only the fork server imports this. It does once what each of its children would have to do."""

import gc
from importlib import import_module
from pkgutil import walk_packages

from evaluator import scoring, solvers
from evaluator.core.schema import Section

for package in (scoring, solvers):
    for module in walk_packages(package.__path__, f"{package.__name__}."):
        import_module(module.name)
for name in [
    "evaluator.api",
    "evaluator.engine.start",
    "tests.drawn.functions",
    "tests.drawn.starts",
    "anyio._backends._asyncio",
    "pytest",  # a child imports the main module again
    "sacrebleu",
    "uvloop",
]:
    import_module(name)


def _build_validators(kind):
    for each in kind.__subclasses__():
        each.model_rebuild()
        _build_validators(each)


_build_validators(Section)
gc.freeze()
