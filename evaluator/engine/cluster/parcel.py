"""A Python scorer with all of the user's code that it needs, for a worker that shares no disk."""

import hashlib
import pickle
import pickletools
import site
import sys
import sysconfig
from collections.abc import Hashable
from dataclasses import dataclass
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from evaluator.errors import InputError
from evaluator.scoring.settings import Python
from evaluator.sweep.functions import describe, load_function, read_script, run_script
from evaluator.sweep.neighbours import Source, forget_if_edited, import_from, neighbours
from evaluator.sweep.settings import Sweep


@dataclass(frozen=True)
class Parcel:
    label: str  # for messages
    reference: bytes  # pickled: a function's name, or the callable
    script: Source | None  # the file of `file.py:name`
    modules: dict[str, Source]

    @property
    def digest(self) -> str:
        return hashlib.sha256(pickle.dumps(self)).hexdigest()

    def unpack(self) -> Any:
        """On a worker: the function itself."""
        if _SHIPPED not in sys.meta_path:
            sys.meta_path.insert(0, _SHIPPED)
        _SHIPPED.modules |= self.modules
        forget_if_edited(self.modules)
        reference = pickle.loads(self.reference)
        if self.script is None:
            return load_function(reference)
        import_from(self.script.file.parent)  # if the disk is shared, for imports by computed names
        return getattr(run_script(self.script, self.modules), reference.rpartition(":")[2])


def identity(reference: Any) -> Hashable:
    """A callable need not be hashable."""
    return reference if isinstance(reference, str) else id(reference)


def pack_scorers(sweep: Sweep) -> dict[Hashable, Parcel]:
    """By the `identity` of each Python scorer's function."""
    return {
        identity(scorer.function): pack(scorer.function, f'scorer "{name}" of task "{task.name}"')
        for task in sweep.tasks
        for name, scorer in task.scorers.items()
        if isinstance(scorer, Python)
    }


def pack(reference: Any, label: str) -> Parcel:
    from ray import cloudpickle

    try:
        pickled = cloudpickle.dumps(reference)
    except Exception as error:
        raise InputError(
            f"{label} cannot be sent to Ray's workers ({describe(error)}). Put it in a file, and "
            "name it as file.py:name."
        ) from None
    if isinstance(reference, str) and (where := reference.rpartition(":")[0]).endswith(".py"):
        return Parcel(label, pickled, *read_script(Path(where)))
    # A pickle holds only the names of the modules that it needs.
    words = {word for _, word, _ in pickletools.genops(pickled) if isinstance(word, str)}
    modules: dict[str, Source] = {}
    for name in sorted({word.partition(":")[0].partition(".")[0] for word in words}):
        if folder := _users_folder(name):
            modules |= neighbours(folder, [name])
    return Parcel(label, pickled, None, modules)


def _users_folder(name: str) -> Path | None:
    """Where a loaded module was found, unless it is installed."""
    spec = getattr(sys.modules.get(name), "__spec__", None)
    if spec is None or name == "__main__":
        return None
    place = next(iter(spec.submodule_search_locations or ()), spec.has_location and spec.origin)
    installed = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    return Path(place).parent if place and not place.startswith(tuple(installed)) else None


class _Shipped(MetaPathFinder, Loader):
    """Imports modules from memory, under the paths that they have on the driver."""

    def __init__(self) -> None:
        self.modules: dict[str, Source] = {}

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in self.modules:
            return None
        file = self.modules[name].file
        spec = ModuleSpec(name, self, origin=str(file))
        spec.has_location = True
        if file.name == "__init__.py":
            spec.submodule_search_locations = [str(file.parent)]
        return spec

    def exec_module(self, module: ModuleType) -> None:
        source = self.modules[module.__name__]
        exec(compile(source.text, source.file, "exec"), vars(module))


_SHIPPED = _Shipped()
