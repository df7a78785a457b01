"""Finds the modules that a user's file imports from its own folder, directly or indirectly.

They count as part of its functions: an edit to one changes their fingerprints, and Ray's workers
get a copy. The source is read and not run, so that an import inside a function is found too.
"""

import ast
import re
import sys
import sysconfig
from collections.abc import Iterable
from importlib.machinery import PathFinder
from pathlib import Path
from typing import NamedTuple

_STANDARD_LIBRARY = sysconfig.get_path("stdlib"), "<frozen"


class Source(NamedTuple):
    """A Python file, as it was when it was read."""

    file: Path  # for a package without __init__.py, where that file would be
    text: bytes


def is_users_file(file: str) -> bool:
    return not (re.search("(site|dist)-packages", file) or file.startswith(_STANDARD_LIBRARY))


def imported_names(text: bytes) -> set[str]:
    """Return the top-level module names in the import statements of `text`."""
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):  # reported if the file is ever run
        return set()
    names = [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
    names += [n.module or "" for n in nodes if isinstance(n, ast.ImportFrom) and not n.level]
    return {name.partition(".")[0] for name in names}


def local_imports(folder: Path, names: Iterable[str]) -> dict[str, Source]:
    """Return the modules and whole packages in `folder` that `names` lead to, by dotted name.

    Stored fingerprints depend on which files these are, and on their order.
    """
    found: dict[str, Source] = {}
    pending, seen = set(names), {__name__.partition(".")[0], *sys.stdlib_module_names}
    while pending := pending - seen:
        seen.add(name := pending.pop())
        for file in _files_of(folder, name):
            parts = file.relative_to(folder).with_suffix("").parts
            for depth in range(1, len(parts)):
                empty = Source(folder.joinpath(*parts[:depth], "__init__.py"), b"")
                found.setdefault(".".join(parts[:depth]), empty)
            source = Source(file, file.read_bytes())
            found[".".join(parts).removesuffix(".__init__")] = source
            pending |= imported_names(source.text)
    return dict(sorted(found.items()))


def _files_of(folder: Path, name: str) -> list[Path]:
    """Return the files of a module or package, if `import name` finds it in `folder`."""
    spec = PathFinder.find_spec(name, [*sys.path, str(folder)])
    if spec is None:
        return []
    paths = spec.submodule_search_locations or [str(spec.origin)]
    if folder.resolve() not in [Path(path).parent.resolve() for path in paths]:
        return []
    files = (folder / name).rglob("*.py") if spec.parent else [folder / f"{name}.py"]
    return [file for file in files if file.is_file()]
