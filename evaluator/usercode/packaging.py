"""Packages a function with the text of the user's code, for another process or machine.

A worker runs that text and not the files, so an edit during a run cannot reach it. Ray's
`runtime_env` takes local files only in `ray.init`, which the user may have called already.
"""

import pickle
import pickletools
import sys
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType
from typing import Any

from evaluator.core.errors import InputError
from evaluator.usercode import functions
from evaluator.usercode.local_imports import Source, is_users_file, local_imports


@dataclass(frozen=True)
class PackagedFunction:
    """A function and the text of the user's modules that it imports."""

    label: str  # for messages
    reference: bytes  # pickled: a function's name, or the callable
    script: Source | None  # the file of `file.py:name`
    modules: dict[str, Source]
    is_async: bool = False  # known only once it has been loaded

    @property
    def code(self) -> Hashable:
        """Equal for functions that one process can load together, such as those of one file."""
        return self.script, *self.modules.items()

    def unpack(self) -> Any:
        """Return the function itself, in a worker."""
        sys.meta_path.insert(0, _PackagedModules(self.modules))
        # The folders are for imports by a computed name.
        for name, (file, _) in self.modules.items():
            if "." not in name:
                functions.add_import_folder(file.parents[file.name == "__init__.py"])
        reference = pickle.loads(self.reference)
        if self.script is None:
            return functions.load_function(reference)
        functions.add_import_folder(self.script.file.parent)
        return functions.load_function(reference, (self.script, self.modules))


def identity(reference: Any) -> Hashable:
    """Return a dict key for a function, which need not be hashable itself."""
    return reference if isinstance(reference, str) else id(reference)


def installed(reference: str) -> PackagedFunction:
    """Name a function of this package as `module:name`, so that it runs in a worker."""
    return PackagedFunction(reference, pickle.dumps(reference), None, {})


def pack(reference: Any, label: str) -> PackagedFunction:
    import cloudpickle

    try:
        pickled = cloudpickle.dumps(reference)
    except Exception as error:
        raise InputError(
            f"{label} cannot be sent to Ray's workers ({functions.describe(error)}). Put it in a "
            "file, and name it as file.py:name."
        ) from None
    if isinstance(reference, str) and (where := reference.rpartition(":")[0]).endswith(".py"):
        return PackagedFunction(label, pickled, *functions.read_script(Path(where)))
    # A pickle holds only the names of the modules that it needs.
    words = {word for _, word, _ in pickletools.genops(pickled) if isinstance(word, str)}
    modules: dict[str, Source] = {}
    for name in {word.partition(":")[0].partition(".")[0] for word in words} - {"__main__"}:
        module = sys.modules.get(name)
        path = next(iter(getattr(module, "__path__", ())), getattr(module, "__file__", None))
        if path and is_users_file(path):
            modules |= local_imports(Path(path).parent, [name])
    return PackagedFunction(label, pickled, None, modules)


class _PackagedModules(MetaPathFinder):
    """Imports modules from their packaged text. Each keeps its path, to find data beside it."""

    def __init__(self, modules: Mapping[str, Source]) -> None:
        self._modules = modules

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        source = self._modules[name]

        class Loader(SourceFileLoader):
            def get_code(self, fullname: str) -> CodeType:
                return compile(source.text, source.file, "exec")

        return spec_from_file_location(name, source.file, loader=Loader(name, str(source.file)))
