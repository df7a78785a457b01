"""Checks, hashes and packages the functions of a sweep, from one reading of their files."""

import sys
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from evaluator.usercode import functions
from evaluator.usercode.packaging import PackagedFunction, identity, pack
from evaluator.usercode.signatures import is_async

_imported_for_sweeps: set[str] = set()


class NamedFunction(NamedTuple):
    """What `file.py:name`, `module:name` or a callable stood for when the run began."""

    fingerprint: str
    function: Any  # packaged, or the callable if it has to stay in this process
    facts: Any = None  # what `read_functions` was asked to find out


def read_functions(
    references: Iterable[Any], read: Callable[[Any], Any]
) -> dict[Hashable, NamedFunction]:
    """Read each function, by its `identity`. Raises InputError if one cannot be loaded.

    `read` is applied to each. A file is loaded in a worker, so that what it loads or changes stays
    out of this process.
    """
    given = {identity(reference): reference for reference in references}
    named = {name: _read(reference) for name, reference in given.items()}
    files: dict[Hashable, dict[Hashable, PackagedFunction]] = {}
    facts = {}
    for name, (_, function, _) in named.items():
        if isinstance(function, PackagedFunction) and function.script:
            files.setdefault(function.code, {})[name] = function
        else:
            facts[name] = _inspect(read, functions.load_function(given[name]))
    for together in files.values():
        from evaluator.usercode.worker import inspect_functions

        facts |= inspect_functions(together, partial(_inspect, read))
    return {name: _with_facts(each, *facts[name]) for name, each in named.items()}


def _inspect(read: Callable[[Any], Any], function: Any) -> tuple[Any, bool]:
    return read(function), is_async(function)


def _with_facts(named: NamedFunction, facts: Any, is_async: bool) -> NamedFunction:
    if isinstance(named.function, PackagedFunction):
        named = named._replace(function=replace(named.function, is_async=is_async))
    return named._replace(facts=facts)


def _read(reference: Any) -> NamedFunction:
    if callable(reference):
        return NamedFunction(functions.function_fingerprint(reference), reference)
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
