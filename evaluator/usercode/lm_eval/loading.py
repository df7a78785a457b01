"""Finds lm-eval's tasks by name. Each file is checked before any code that it names is imported."""

import logging
import random
import re
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import datasets
import lm_eval.tasks
import numpy as np
from lm_eval.api.group import Group
from lm_eval.tasks._factory import TaskFactory
from lm_eval.tasks._index import Entry, Kind, TaskIndex
from lm_eval.tasks._yaml_loader import load_yaml

from evaluator.core.errors import InputError, did_you_mean
from evaluator.core.key import fingerprint

_FUNCTION = re.compile(r"(.+)\.\w+")  # how lm-eval gives a `!function` that it has not imported


def prepare_process() -> None:
    """Seed the global generators as lm-eval's command does, and silence its progress."""
    random.seed(0)
    np.random.seed(1234)
    logging.getLogger("lm_eval").setLevel(logging.ERROR)
    datasets.disable_progress_bars()


class Member(NamedTuple):
    """A task that has been found and checked, and has not been loaded."""

    task_name: str
    entry: Entry
    overrides: dict[str, Any] | None
    code_hash: str

    def load(self) -> Any:
        """Make lm-eval's `Task`, which imports its code and reads its data."""
        return TaskFactory().build(self.entry, overrides=self.overrides, registry={})


class Found(NamedTuple):
    members: dict[str, Member]
    group: Any  # lm-eval's, if the name is a group's
    entries: list[list[Any]]  # the part of the index that was used, for `find_again`


def find(name: str, include_path: str | None) -> Found:
    """Look in `include_path` alone where that is enough, since lm-eval's own index is slow."""
    own = TaskIndex.build([Path(include_path)]) if include_path else {}
    if _is_enough(own, name):
        return _found(name, own)
    index = TaskIndex.build([Path(lm_eval.tasks.__file__).parent]) | own
    if name not in index:
        raise InputError(
            f'lm-eval has no task or group "{name}".{did_you_mean(name, index)} `lm_eval ls tasks` '
            "lists them. For your own, give `include_path`, in which invalid files are skipped."
        )
    return _found(name, index)


def find_again(name: str, entries: list[list[Any]]) -> Found:
    index = {
        each: Entry(each, Kind[kind], path and Path(path), tags=set(tags))
        for each, kind, path, tags in entries
    }
    return _found(name, index)


def _is_enough(index: dict[str, Entry], name: str) -> bool:
    return name in index and all(each in index for each in _named(index, name))


def _named(index: dict[str, Entry], name: str, within: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield the name, and all that a group or a tag of that name refers to."""
    if name in within:
        raise InputError(f'the lm-eval group "{name}" contains itself. Remove it from its `task`.')
    yield name
    entry = index.get(name)
    if entry and entry.kind is Kind.TAG:
        yield from entry.tags
    elif entry and entry.kind is Kind.GROUP:
        for each in _listed(load_yaml(entry.yaml_path, resolve_func=False)):
            yield from _named(index, each, (*within, name))


def _listed(group: dict[str, Any]) -> Iterator[str]:
    for item in group["task"] if isinstance(group.get("task"), list) else ():
        if isinstance(item, dict):
            yield item.get("group") or item["task"]
            yield from _listed(item)
        else:
            yield item


def _found(name: str, index: dict[str, Entry]) -> Found:
    used = [index[each] for each in dict.fromkeys(_named(index, name)) if each in index]
    files = {e.name: load_yaml(e.yaml_path, resolve_func=False) for e in used if e.yaml_path}
    for each, config in files.items():
        for problem in _refusals(config):
            within = f' of "{name}"' * (each != name)
            raise InputError(f'the lm-eval task "{each}"{within} {problem}')
    groups = [files[each.name] for each in used if each.kind is Kind.GROUP]
    shared = fingerprint(metadata.version("lm_eval"), list(map(_with_code, groups)))

    class Finder(TaskFactory):  # type: ignore[misc]
        """Applies lm-eval's rules for groups and tags, and loads no task."""

        def _build_task(self, entry: Entry, overrides: dict[str, Any] | None) -> Member:
            code_hash = fingerprint(shared, _with_code(files[entry.name]))
            return Member(entry.name, entry, overrides, code_hash)

    made = Finder().build(index[name], overrides=None, registry=index)
    members = {
        each.task_name: each if isinstance(each, Member) else _Inline(each, shared)
        for each in _leaves(made)
    }
    entries = [
        [e.name, e.kind.name, e.yaml_path and str(e.yaml_path), sorted(e.tags)] for e in used
    ]
    return Found(members, made if isinstance(made, Group) else None, entries)  # type: ignore[arg-type]


class _Inline(NamedTuple):
    """Stands for a `Member` that is written inside its group, which lm-eval loads at once."""

    task: Any
    code_hash: str

    def load(self) -> Any:
        return self.task


def _leaves(made: Any) -> Iterator[Any]:
    if isinstance(made, Group | list):
        for child in made if isinstance(made, list) else made._children.values():
            yield from _leaves(child)
    else:
        yield made


def _refusals(config: dict[str, Any]) -> Iterator[str]:
    """Yield why a task cannot run, as far as its file shows."""
    settings = list(_settings(config))
    is_marked = any(key == "unsafe_code" and value for key, value in settings)
    if is_marked or any(v == "code_eval" or "code_eval" in _code_of(v) for _, v in settings):
        yield (
            "would run the model's replies as code, outside any sandbox. Use a task with a `code` "
            "scorer, such as the built-in humaneval or mbpp."
        )
    if ("output_type", "loglikelihood_rolling") in settings:
        yield "needs rolling likelihoods, which are not supported. Run it with lm-eval itself."
    if any(key in ("doc_to_image", "doc_to_audio") and value for key, value in settings):
        yield "sends images or sounds, which is not supported. Write it as a task with media."


def _settings(value: Any, key: Any = None) -> Iterator[tuple[Any, Any]]:
    """Yield each plain value in a file, at any depth, with its key."""
    if isinstance(value, dict):
        for name, part in value.items():
            yield from _settings(part, name)
    elif isinstance(value, list):
        for part in value:
            yield from _settings(part, key)
    else:
        yield key, value


def _with_code(config: dict[str, Any]) -> list[str]:
    return [repr(config), *(_code_of(value) for _, value in _settings(config))]


def _code_of(value: Any) -> str:
    """The text of the module that a `!function` names. Other values have none."""
    if not (isinstance(value, str) and (match := _FUNCTION.fullmatch(value))):
        return ""
    module = Path(match[1])
    return (
        _text(module.parent / f"{module.name.replace('.', '/')}.py") if module.is_absolute() else ""
    )


@cache
def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""
