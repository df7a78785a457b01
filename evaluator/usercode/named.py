"""Checks, hashes and packages a function that a sweep names, from one reading of its files."""

import sys
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

from evaluator.core.errors import InputError
from evaluator.usercode import functions
from evaluator.usercode.packaging import PackagedFunction, pack

_imported_for_sweeps: set[str] = set()


class NamedFunction(NamedTuple):
    """What `file.py:name` or `module:name` stood for when the run began."""

    fingerprint: str
    function: Any  # packaged, or the callable if it has to stay in this process


def read_functions(references: Iterable[str]) -> dict[str, NamedFunction]:
    """Read each function, and raise InputError if one cannot be loaded.

    A file is tried in a worker, so that what it loads or changes stays out of this process.
    """
    named = {reference: _read(reference) for reference in dict.fromkeys(references)}
    files: dict[Hashable, dict[Hashable, PackagedFunction]] = {}
    for reference, (_, function) in named.items():
        if isinstance(function, PackagedFunction) and function.script:
            files.setdefault(function.code, {})[reference] = function
    for together in files.values():
        from evaluator.usercode.worker import load_problem

        if problem := load_problem(together):
            raise InputError(problem)
    return named


def _read(reference: str) -> NamedFunction:
    where, _, name = reference.rpartition(":")
    if where.endswith(".py"):
        packaged = pack(reference, reference)
        assert packaged.script
        sources = [packaged.script, *packaged.modules.values()]
    else:
        if where not in sys.modules:
            _imported_for_sweeps.add(where)
        function = functions.load_function(reference)
        spec = sys.modules[where].__spec__
        # A program that imported the module may have set values in it, which no worker would see.
        if where not in _imported_for_sweeps or not (spec and spec.has_location):
            return NamedFunction(functions.function_fingerprint(reference), function)
        packaged = pack(reference, reference)
        if where not in packaged.modules:  # installed
            return NamedFunction(functions.function_fingerprint(reference), packaged)
        sources = [packaged.modules[where]]
    return NamedFunction(functions.text_fingerprint(name, [s.text for s in sources]), packaged)
