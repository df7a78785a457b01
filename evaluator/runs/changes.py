"""What differs between two versions of a sweep, in words. Without a difference they are one.

Only what can alter a report counts: not a budget, a limit on speed, or where a file lies.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

from evaluator.core.key import fingerprint
from evaluator.core.schema import STORED
from evaluator.runs.manifest import Manifest
from evaluator.sweep.model_settings import Model
from evaluator.sweep.settings import Task, given

_Fields: TypeAlias = dict[str, Any]
_OF_THE_START = {"providers", "notify", "reuse", "budget_usd"}
# A function counts by its code, and data by its rows.
_PLACES_AND_LIMITS = {"function", "index", "timeout", "concurrency", "max_retries", "rpm"}
_SOURCES = {"use", "data", "prepare", "join"}
_NOUNS = {"models": "model", "tasks": "task", "prompts": "prompt", "scorers": "scorer"}
_SETTINGS_WITHIN = {"params", "grid", "vars", "report", "early_stop"}
_LONGEST_VALUE = 40


class _Digest(str):
    """Stands for content that is compared, and not shown."""


def changes(before: Manifest, after: Manifest, items: Path) -> list[str]:
    """One phrase for each difference. `items` is the folder of both versions' items."""
    old, new = _outline(before, items), _outline(after, items)
    return list(dict.fromkeys(_differences(old, new)))


def _outline(manifest: Manifest, items: Path) -> _Fields:
    sweep = manifest.sweep
    assert sweep is not None
    called = sweep.called_models()
    return sweep.model_dump(exclude=_OF_THE_START | {"models", "tasks"}) | {
        "models": {model.label: _model(model) for model in sweep.models},
        "tasks": {task.name: _task(task, manifest, items) for task in sweep.tasks},
        "params": given(sweep.params),
        "weights": {
            model: _Digest(own) for model, own in manifest.weights.items() if model in called
        },
    }


def _model(model: Model) -> _Fields:
    fields = model.model_dump(mode="json", exclude=_PLACES_AND_LIMITS | {"name"}, context=STORED)
    return fields | {"params": given(model.params)}


def _task(task: Task, manifest: Manifest, items: Path) -> _Fields:
    record = manifest.tasks[task.name or ""]
    fields = task.model_dump(mode="json", exclude=_SOURCES, context=STORED)
    for name, scorer in fields["scorers"].items():
        fields["scorers"][name] = _kept(scorer) | {"code": _Digest(record.functions.get(name, ""))}
    tools = fields["tools"]
    return fields | {
        "data": _Digest(record.items),
        "media": _Digest(_media(items, record.media)),
        "examples": _Digest(fingerprint(record.examples, record.hides_own_example)),
        "params": given(task.params),
        "tools": [*map(_kept, tools), *record.tools] if isinstance(tools, list) else tools,
    }


def _kept(fields: _Fields) -> _Fields:
    return {name: value for name, value in fields.items() if name not in _PLACES_AND_LIMITS}


def _media(items: Path, index: str | None) -> str:
    """An index also has its files' times, so only the digests in it are compared."""
    try:
        entries = json.loads((items / index).read_bytes()) if index else {}
        return fingerprint({key: entry[0] for key, entry in entries.items()})
    except (OSError, ValueError):
        return str(index)


def _differences(old: _Fields, new: _Fields, prefix: str = "") -> Iterator[str]:
    for field in {**old, **new}:
        a, b = old.get(field), new.get(field)
        is_mapping = isinstance(a, dict) and isinstance(b, dict)
        if field in _NOUNS and is_mapping:
            yield from _named(_NOUNS[field], old[field], new[field])
        elif a == b and (field in old) == (field in new):
            continue
        elif field == "weights":  # a model that comes or goes is named as such
            both = [model for model in new[field] if model in old[field]]
            yield from (f"weights of {m} changed" for m in both if old[field][m] != new[field][m])
        elif field in _SETTINGS_WITHIN and is_mapping:
            within = "" if field == "params" else f"{field}."
            yield from _differences(old[field], new[field], within)
        else:
            yield _change(prefix + field, a, b)


def _named(noun: str, old: _Fields, new: _Fields) -> Iterator[str]:
    """The differences between two sets of models, tasks, prompts or scorers."""
    yield from (f'{noun} "{name}" added' for name in new if name not in old)
    yield from (f'{noun} "{name}" removed' for name in old if name not in new)
    both = [name for name in new if name in old]
    if both != [name for name in old if name in new]:
        yield f"order of {noun}s changed"
    found: dict[str, list[str]] = {}
    for name in both:
        is_whole = noun == "prompt" or old[name].get("type") != new[name].get("type")
        if is_whole and old[name] != new[name]:
            yield f'{noun} "{name}" edited'
        found[name] = [] if is_whole else list(_differences(old[name], new[name]))
    for name, own in found.items():
        for change in own:
            # As --limit and --revision make it: to every task or model alike.
            is_common = noun != "scorer" and all(change in each for each in found.values())
            yield change if is_common else f'{noun} "{name}": {change}'


def _change(name: str, a: Any, b: Any) -> str:
    texts = [_text(each) for each in (a, b)]
    if None in texts or texts[0] == texts[1]:
        return f"{name} changed"
    return f"{name} from {texts[0]} to {texts[1]}"


def _text(value: Any) -> str | None:
    """A value that is short and plain enough to be shown."""
    parts = value if isinstance(value, list) else [value]
    if not all(type(each) in (str, int, float, bool, type(None)) for each in parts):
        return None
    text = "none" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else None
