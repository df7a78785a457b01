"""The user's Python functions: loading them, and a fingerprint that changes when they do."""

import hashlib
import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias, cast

from evaluator.errors import InputError, unknown
from evaluator.key import fingerprint
from evaluator.sweep.essence import essence
from evaluator.sweep.neighbours import (
    Source,
    forget_if_edited,
    import_from,
    imported_names,
    neighbours,
)

Functions: TypeAlias = Mapping[str, Callable[..., Any]]  # by `file.py:name`


def anchored(reference: Any, folder: Path) -> Any:
    """Make `file.py:name` independent of the working directory."""
    if callable(reference):
        return reference
    where, colon, name = str(reference).rpartition(":")
    if not (where and colon and name):
        raise InputError(f'"{reference}" names no function. Write file.py:name.')
    return f"{(folder / where).absolute()}:{name}" if where.endswith(".py") else reference


def load_function(reference: Any) -> Callable[..., Any]:
    """`reference` is `file.py:name`, `package.module:name` or the function itself."""
    if callable(reference):
        return cast(Callable[..., Any], reference)
    where, _, name = reference.rpartition(":")
    if where.endswith(".py") and not Path(where).is_file():
        raise InputError(f"there is no file {where}. Its path counts from the sweep file's folder.")
    try:
        module = _run_file(Path(where)) if where.endswith(".py") else importlib.import_module(where)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load {where}: {describe(error)}") from None
    if not callable(getattr(module, name, None)):
        functions = [each for each, value in vars(module).items() if inspect.isfunction(value)]
        raise InputError(f"{where}: {unknown('function', name, functions)}")
    return cast(Callable[..., Any], getattr(module, name))


def function_name(reference: Any) -> str:
    if isinstance(reference, str):
        return reference
    return str(getattr(reference, "__qualname__", type(reference).__qualname__))


def function_fingerprint(reference: Any) -> str:
    """Covers a named function's file and neighbours, or a callable's code and what it reads."""
    function = load_function(reference)
    if isinstance(reference, str):
        where, _, name = reference.rpartition(":")
        file = where if where.endswith(".py") else sys.modules[where].__file__
        if file:
            text = Path(file).read_bytes()
            beside = read_script(Path(file))[1] if where.endswith(".py") else {}
            texts = [text, *(source.text for source in beside.values())]
            return fingerprint(name, *(hashlib.sha256(each).hexdigest() for each in texts))
    return fingerprint(essence(function))


def describe(error: BaseException) -> str:
    """An exception from the user's code in one line, with the place in that code."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [
        frame
        for frame in frames[1:]
        if "site-packages" not in frame.filename
        and not frame.filename.startswith(
            ("<frozen", sys.base_prefix, str(Path(__file__).parents[1]))
        )
    ]
    place = f" ({Path(theirs[-1].filename).name}:{theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{place}"


def read_script(file: Path) -> tuple[Source, dict[str, Source]]:
    """A function's file, and its neighbours by name."""
    text = file.read_bytes()
    return Source(file, text), neighbours(file.parent, imported_names(text))


def run_script(script: Source, beside: Mapping[str, Source]) -> ModuleType:
    """Runs once for each state of the files. The caller has made `beside` importable."""
    name = f"evaluator_user_{hashlib.sha256(repr([script, beside]).encode()).hexdigest()[:16]}"
    if name not in sys.modules:
        forget_if_edited(beside)
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(script.file)
        try:
            # Not through importlib, whose bytecode cache misses an edit within the same second.
            exec(compile(script.text, script.file, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _run_file(file: Path) -> ModuleType:
    importlib.invalidate_caches()
    import_from(file.parent)
    return run_script(*read_script(file))
