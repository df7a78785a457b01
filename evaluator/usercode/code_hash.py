"""Hashes a pickle of a callable, which holds its code and every value that it can reach.

A hash that changes needlessly only scores stored replies again. One that fails to change keeps
stale scores.
"""

import hashlib
import io
import pickle
import sys
import uuid
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

from evaluator.usercode.local_imports import is_users_file

_BOOKKEEPING = {
    "__annotate_func__",  # since Python 3.14; it closes over the class's whole namespace
    "__annotations_cache__",
    "__dict__",
    "__weakref__",
    "__doc__",
    "__firstlineno__",
    "__slotnames__",
    "_abc_impl",
}


def code_hash(function: Any) -> str:
    """Return the same hash in every process, or a random one if `function` cannot be pickled."""
    try:
        return _hash_pickle(function)
    except Exception:
        return uuid.uuid4().hex


def _hash_pickle(value: Any) -> str:
    _CodePickler(pickled := io.BytesIO(), protocol=5).dump(value)
    return hashlib.sha256(pickled.getbuffer()).hexdigest()


class _CodePickler(pickle.Pickler):
    """Writes the user's code itself, where pickle would write its name. Nothing loads the result.

    File names and line numbers are left out, since a notebook changes them at every restart.
    """

    def persistent_id(self, value: Any) -> Any:
        # The order of a set, and whether equal strings are one object, vary between processes.
        if type(value) in (set, frozenset):
            return sorted(map(_hash_pickle, value))
        return value.encode(errors="surrogatepass") if type(value) is str else None

    def reducer_override(self, value: Any) -> Any:
        contents = _contents(value)
        return NotImplemented if contents is None else (list, (), contents)


def _contents(value: Any) -> Any:
    """Return what to pickle in place of `value`, or None to pickle it as usual."""
    match value:
        case ModuleType():
            file = getattr(value, "__file__", None)
            return Path(file).read_bytes() if file and is_users_file(file) else value.__name__
        case type() if _is_users_class(value):
            members = [each for each in vars(value).items() if each[0] not in _BOOKKEEPING]
            return members, value.__bases__
        case CodeType():
            return value.co_code, value.co_names, value.co_consts, value.co_exceptiontable
        case FunctionType(__code__=code) if is_users_file(code.co_filename):
            used = [value.__globals__.get(name) for name in _global_names(code)]
            return (
                code,
                value.__defaults__,
                value.__kwdefaults__,
                vars(value),
                _closure(value),
                used,
            )
        case FunctionType(__code__=code) if "<locals>" in code.co_qualname:  # made by a library
            return code.co_qualname, value.__defaults__, _closure(value)
        case property():
            return [value.fget]
        case cached_property():
            return [value.func]
        case MappingProxyType():
            return dict(value)
    # For example, staticmethod and functools.cache.
    is_wrapper = type(value).__module__ in ("builtins", "functools")
    return getattr(value, "__wrapped__", None) if is_wrapper else None


def _closure(function: FunctionType) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or ()]


def _is_users_class(kind: type) -> bool:
    if file := getattr(sys.modules.get(kind.__module__), "__file__", None):
        return is_users_file(file)
    return kind.__module__.partition(".")[0] not in sys.stdlib_module_names


def _global_names(code: CodeType) -> list[str]:
    nested = [_global_names(each) for each in code.co_consts if isinstance(each, CodeType)]
    return [*code.co_names, *(name for names in nested for name in names)]
