"""What decides a callable's results, as JSON: its code and the values within its reach.

To err towards too much only scores stored replies again. To miss something keeps stale scores.
"""

import hashlib
import inspect
import pickle
import re
import sys
import sysconfig
import uuid
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

_LIBRARY = sysconfig.get_path("stdlib")
_NO_BEHAVIOUR = {"__dict__", "__weakref__", "__doc__", "__firstlineno__"}


def essence(value: Any, seen: frozenset[int] = frozenset()) -> Any:
    if isinstance(value, str | int | float | None):
        return repr(value)
    if id(value) in seen:
        return "..."
    inner = partial(essence, seen=seen | {id(value)})
    match value:
        case ModuleType():
            file = getattr(value, "__file__", None)
            is_own = file and _is_users(file) and Path(file).is_file()
            return _digest(Path(str(file)).read_bytes()) if is_own else value.__name__
        case type() if _is_users_class(value):
            own = {name: each for name, each in vars(value).items() if name not in _NO_BEHAVIOUR}
            return inner([own, value.__bases__])
        case CodeType():
            return [value.co_code.hex(), value.co_names, inner(value.co_consts)]
        case FunctionType() if _is_users(value.__code__.co_filename):
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            used = [value.__globals__.get(name) for name in _global_names(value.__code__)]
            return inner([value.__code__, value.__defaults__, value.__kwdefaults__, cells, used])
        case partial():
            return inner([value.func, value.args, value.keywords])
        case staticmethod() | classmethod():
            return inner(value.__func__)
        case property():
            return inner(value.fget)
        case list() | tuple():
            return [inner(each) for each in value]
        case dict():
            return inner(list(value.items()))
        case set() | frozenset():
            return sorted(map(repr, value))
    if inspect.ismethod(value):
        return inner([value.__func__, value.__self__])
    if _is_users_class(type(value)):
        return inner([type(value), getattr(value, "__dict__", None), _shown(value)])
    return inner([_shown(value), getattr(value, "__wrapped__", None)])


def _shown(value: Any) -> str:
    text = re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))
    if not hasattr(value, "shape") or isinstance(value, type):
        return text
    try:  # arrays and tables print only their ends, and round
        return _digest(pickle.dumps(value))
    except Exception:
        return uuid.uuid4().hex


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _is_users(file: str) -> bool:
    return not (re.search("(site|dist)-packages", file) or file.startswith((_LIBRARY, "<frozen")))


def _is_users_class(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return _is_users(file) if file else kind.__module__.split(".")[0] not in sys.stdlib_module_names


def _global_names(code: CodeType) -> list[str]:
    nested = [_global_names(each) for each in code.co_consts if isinstance(each, CodeType)]
    return [*code.co_names, *(name for names in nested for name in names)]
