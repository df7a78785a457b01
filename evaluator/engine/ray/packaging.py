"""Packages a Python scorer with the user's code that it needs, for a worker that shares no disk.

Ray's `runtime_env` takes local files only in `ray.init`, which the user may have called already.
"""

import pickle
import pickletools
import sys
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from evaluator.core.errors import InputError
from evaluator.core.request import FunctionConfig
from evaluator.runs.open_run import OpenRun
from evaluator.usercode import functions
from evaluator.usercode.local_imports import Source, is_users_file, local_imports

_copies: list[TemporaryDirectory[str]] = []  # on a worker, kept until it ends


@dataclass(frozen=True)
class PackagedFunction:
    """A function and the text of the user's modules that it imports."""

    label: str  # for messages
    reference: bytes  # pickled: a function's name, or the callable
    script: Source | None  # the file of `file.py:name`
    modules: dict[str, Source]

    def unpack(self) -> Any:
        """Return the function itself, on a worker."""
        _make_importable(self.modules)
        reference = pickle.loads(self.reference)
        if self.script is None:
            return functions.load_function(reference)
        functions.add_import_folder(self.script.file.parent)  # for imports by a computed name
        module = functions.run_script(self.script, self.modules)
        return getattr(module, reference.rpartition(":")[2])


def identity(reference: Any) -> Hashable:
    """Return a dict key for a function, which need not be hashable itself."""
    return reference if isinstance(reference, str) else id(reference)


def pack_scorers(run: OpenRun) -> dict[Hashable, PackagedFunction]:
    """Package each function that a scorer calls, under its `identity`."""
    return {
        identity(each.function): pack(
            each.function, f'scorer "{scorer.name}" of task "{task.name}"'
        )
        for task in run.tasks
        for scorer in task.scorers
        for each in scorer.callees
        if isinstance(each, FunctionConfig)
    }


def pack(reference: Any, label: str) -> PackagedFunction:
    from ray import cloudpickle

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


def _make_importable(modules: dict[str, Source]) -> None:
    """Use the driver's files if this node has them, so that data beside them is found too."""
    functions.forget_if_edited(modules)
    has_files = all(
        (file.read_bytes() if file.is_file() else b"") == text for file, text in modules.values()
    )
    if needs_copy := bool(_copies) or not has_files:  # an earlier copy would hide the files
        _copies.append(TemporaryDirectory(prefix="evaluator-"))
        sys.path.insert(0, _copies[-1].name)
    for name, (file, text) in modules.items():
        folder = file.parents[name.count(".") + (file.name == "__init__.py")]
        if needs_copy:
            copy = Path(_copies[-1].name, file.relative_to(folder))
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(text)
        else:
            functions.add_import_folder(folder)
