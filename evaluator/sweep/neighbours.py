"""The user's own modules that a function's file imports from its folder, however indirectly.

They are a part of the function: an edit to one changes its fingerprint, and they travel with it.
"""

import ast
import sys
from collections.abc import Iterable, Mapping
from importlib.machinery import PathFinder
from pathlib import Path
from typing import NamedTuple

_added_folders: list[str] = []
_in_use: dict[str, "Source"] = {}


class Source(NamedTuple):
    file: Path  # for a package without __init__.py, where that would be
    text: bytes


def imported_names(text: bytes) -> set[str]:
    """The top-level names in its import statements, those inside functions included."""
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):  # reported if the file is ever run
        return set()
    names = [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
    names += [n.module or "" for n in nodes if isinstance(n, ast.ImportFrom) and not n.level]
    return {name.partition(".")[0] for name in names}


def neighbours(folder: Path, names: Iterable[str]) -> dict[str, Source]:
    """By dotted name: the modules and whole packages in `folder` that `names` lead to."""
    found: dict[str, Source] = {}
    pending, seen = set(names), {__name__.partition(".")[0], *sys.stdlib_module_names}
    while pending := pending - seen:
        seen.add(name := pending.pop())
        for module, source in _modules(folder, name).items():
            found[module] = source
            pending |= imported_names(source.text)
    return dict(sorted(found.items()))


def import_from(folder: Path) -> None:
    """Let imports find this folder: after what is installed, and before any added earlier."""
    if str(folder) in sys.path and str(folder) not in _added_folders:
        return
    sys.path[:] = [*_own_path(), *dict.fromkeys([str(folder), *_added_folders])]
    _added_folders[:] = dict.fromkeys([str(folder), *_added_folders])


def forget_if_edited(sources: Mapping[str, Source]) -> None:
    """In a process that outlives a run, such as a notebook's, the next import reads the edit."""
    if any(_in_use.get(name, source) != source for name, source in sources.items()):
        for name in sources:
            sys.modules.pop(name, None)
    _in_use.update(sources)


def _own_path() -> list[str]:
    return [entry for entry in sys.path if entry not in _added_folders]


def _modules(folder: Path, name: str) -> dict[str, Source]:
    spec = PathFinder.find_spec(name, [*_own_path(), str(folder)])
    if spec is None:
        return {}
    if spec.origin and not spec.submodule_search_locations:
        file = folder / f"{name}.py"
        is_here = Path(spec.origin).resolve() == file.resolve()
        return {name: Source(file, file.read_bytes())} if is_here else {}
    if spec.origin and Path(spec.origin).parent.resolve() != (folder / name).resolve():
        return {}
    modules: dict[str, Source] = {}
    for file in filter(Path.is_file, (folder / name).rglob("*.py")):
        parts = file.relative_to(folder).with_suffix("").parts
        for depth in range(1, len(parts)):
            stand_in = Source(folder.joinpath(*parts[:depth], "__init__.py"), b"")
            modules.setdefault(".".join(parts[:depth]), stand_in)
        modules[".".join(parts).removesuffix(".__init__")] = Source(file, file.read_bytes())
    return modules
