"""Loads the user's Python functions, and gives each a fingerprint that changes with its code."""

import hashlib
import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias, cast

from evaluator.core.errors import InputError, unknown
from evaluator.core.key import fingerprint
from evaluator.usercode.code_hash import code_hash
from evaluator.usercode.local_imports import Source, imported_names, is_users_file, local_imports

Script: TypeAlias = tuple[Source, dict[str, Source]]  # a file, and its local imports by name

_added_folders: list[str] = []  # to sys.path, the latest first
_imported: dict[str, Source] = {}


def anchored(reference: Any, folder: Path) -> Any:
    """Make `file.py:name` independent of the working directory."""
    if callable(reference):
        return reference
    where, colon, name = str(reference).rpartition(":")
    if not (where and colon and name):
        raise InputError(f'"{reference}" names no function. Write file.py:name.')
    return f"{(folder / where).absolute()}:{name}" if where.endswith(".py") else reference


def load_function(reference: Any, script: Script | None = None) -> Callable[..., Any]:
    """Return the function for `file.py:name` or `package.module:name`. A callable is kept.

    `script` is the file, if it has been read already.
    """
    if callable(reference):
        return cast(Callable[..., Any], reference)
    where, _, name = reference.rpartition(":")
    if script is None and where.endswith(".py"):
        script = read_script(Path(where))
    try:
        module = run_script(*script) if script else importlib.import_module(where)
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
    """Hash a named function's file and its local imports, or a callable and what it reaches."""
    function = load_function(reference)
    if isinstance(reference, str):
        where, _, name = reference.rpartition(":")
        file = where if where.endswith(".py") else sys.modules[where].__file__
        if file:
            modules = read_script(Path(file))[1] if where.endswith(".py") else {}
            texts = [Path(file).read_bytes(), *(source.text for source in modules.values())]
            return text_fingerprint(name, texts)
    return fingerprint(code_hash(function))


def text_fingerprint(name: str, texts: Iterable[bytes]) -> str:
    return fingerprint(name, *(hashlib.sha256(each).hexdigest() for each in texts))


def describe(error: BaseException) -> str:
    """Describe an exception in one line, which names the last line of the user's code it passed."""
    ours = str(Path(__file__).parents[1])
    frames = traceback.extract_tb(error.__traceback__)[1:]
    theirs = [f for f in frames if is_users_file(f.filename) and not f.filename.startswith(ours)]
    location = f" ({Path(theirs[-1].filename).name}:{theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{location}"


def read_script(file: Path) -> Script:
    """Read a function's file and its local imports, and make those importable."""
    if not file.is_file():
        raise InputError(f"there is no file {file}. Its path counts from the sweep file's folder.")
    text = file.read_bytes()
    add_import_folder(file.parent)
    return Source(file, text), local_imports(file.parent, imported_names(text))


def run_script(script: Source, modules: Mapping[str, Source]) -> ModuleType:
    """Run `script` as a module, once for each version of it and of its local imports."""
    name = f"evaluator_user_{hashlib.sha256(repr([script, modules]).encode()).hexdigest()[:16]}"
    if name not in sys.modules:
        forget_if_edited(modules)
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(script.file)
        try:
            # importlib's bytecode cache misses an edit within the same second, and functions
            # from runpy are not guaranteed to work once it has returned.
            exec(compile(script.text, script.file, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def add_import_folder(folder: Path) -> None:
    """Let imports search `folder` after installed packages, and before folders added earlier."""
    original = [entry for entry in sys.path if entry not in _added_folders]
    if str(folder) not in original:
        _added_folders[:] = dict.fromkeys([str(folder), *_added_folders])
        sys.path[:] = original + _added_folders
    importlib.invalidate_caches()


def forget_if_edited(modules: Mapping[str, Source]) -> None:
    """Have `modules` imported again if one has changed, as it can between runs in a notebook."""
    if any(_imported.get(name, source) != source for name, source in modules.items()):
        for name in modules:
            sys.modules.pop(name, None)
    _imported.update(modules)
