"""Replaces each lm-eval entry of a sweep by ordinary tasks over the requests that it builds."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from evaluator.core.errors import InputError, listing, unknown
from evaluator.sweep.options import RunOptions
from evaluator.sweep.origin import SourceLocation
from evaluator.sweep.settings import Sweep, Task, given
from evaluator.usercode.lm_eval.built import Aggregate, Built, BuiltTask, Metric, build

PREFIXES = ("lm-eval:", "lm-eval-chat:")
_OWN_FIELDS = {"lm_eval", "include_path", "num_fewshot", "chat", "metrics"}
_FROM_LM_EVAL = {"use", "data", "prepare", "join", "id", "examples", "prompts", "tools", "vars"}
_LOCAL_DATA = "For local data, write a task that includes this one and sets its `dataset_path`."
_API_DEFAULTS = {"max_tokens": 256, "temperature": 0.0}  # of lm-eval's models behind an API
_PARAMETERS = {
    **dict.fromkeys(["max_gen_toks", "max_new_tokens", "max_tokens"], "max_tokens"),
    **{name: name for name in ("temperature", "top_p", "seed")},
}


def without_lm_eval(
    sweep: Sweep, origin: SourceLocation, options: RunOptions
) -> tuple[Sweep, SourceLocation]:
    """Return the sweep with those entries expanded, and an origin that finds each task's line."""
    tasks, entries = [], []
    for number, entry in enumerate(map(_long_form, sweep.tasks)):
        at = origin.at("tasks", number)
        if entry.lm_eval is None:
            for field in sorted(entry.model_fields_set & _OWN_FIELDS):
                raise at.at(field).error(f"`{field}` is for a task with `lm_eval`. Remove it.")
        made = [entry] if entry.lm_eval is None else list(_tasks(entry, sweep, options, at))
        tasks += made
        entries += [origin.task_entries[number] if origin.task_entries else number] * len(made)
    return sweep.model_copy(update={"tasks": tasks}), replace(origin, task_entries=tuple(entries))


def _long_form(entry: Task) -> Task:
    """Read `lm-eval:NAME` and `lm-eval-chat:NAME`."""
    if not (entry.use and entry.use.startswith(PREFIXES)):
        return entry
    prefix, _, name = entry.use.partition(":")
    update = {"use": None, "lm_eval": name, "chat": entry.chat or prefix.endswith("chat")}
    return entry.model_copy(update=update)


def _tasks(entry: Task, sweep: Sweep, options: RunOptions, at: SourceLocation) -> Iterator[Task]:
    built = _built(entry, options, at)
    try:
        metrics = _chosen_metrics(entry, built)
        shares = _shares(entry, built, metrics, options.get("limit") or entry.limit)
    except InputError as error:
        raise at.error(str(error)) from None
    written = {name: getattr(entry, name) for name in entry.model_fields_set - _OWN_FIELDS}
    for each in built.tasks:
        task = at.validate(Task, _fields(entry, sweep, each, metrics[each.name], built.index_file))
        name = f"{entry.name}.{each.name}" if len(built.tasks) > 1 else entry.name
        update = {
            "name": name if entry.name else each.name,
            "params": task.params.model_copy(update=given(entry.params)),
            "scorers": task.scorers | entry.scorers,
        }
        data = options.get("data")
        if data is not None and (not isinstance(data, Mapping) or update["name"] in data):
            raise InputError(f"--data cannot replace an lm-eval task's data. {_LOCAL_DATA}")
        yield task.model_copy(update=written | update | shares.get(each.name, {}))


def _built(entry: Task, options: RunOptions, at: SourceLocation) -> Built:
    for field in sorted(name for name in _FROM_LM_EVAL if getattr(entry, name)):
        fix = _LOCAL_DATA if field == "data" else "Remove it."
        raise at.at(field).error(
            f"an lm-eval task brings its own rows and prompts, so it takes no `{field}`. {fix}"
        )
    folder = at.folder / Path(entry.include_path).expanduser() if entry.include_path else None
    if folder and not folder.is_dir():
        raise at.at("include_path").error(f"{folder} is no folder. Name the one with your tasks.")
    try:
        return build(
            entry.lm_eval or "", folder, entry.num_fewshot, refresh=bool(options.get("refresh"))
        )
    except InputError as error:
        raise at.error(str(error)) from None


def _chosen_metrics(entry: Task, built: Built) -> dict[str, list[Metric]]:
    """Return each task's metrics that the entry wants. Refuse one whose figure would be wrong."""
    known = {
        name: None for task in built.tasks for m in task.metrics for name in (m.metric, m.name)
    }
    for name in (each for each in entry.metrics or () if each not in known):
        raise InputError(unknown("metric", name, known))
    chosen = {}
    for task in built.tasks:
        wanted = entry.metrics or known
        chosen[task.name] = own = [
            m for m in task.metrics if m.metric in wanted or m.name in wanted
        ]
        if lacking := dict.fromkeys(each.metric for each in own if not each.aggregation):
            others = dict.fromkeys(each.metric for each in task.metrics if each.aggregation)
            fix = f"{{lm_eval: {entry.lm_eval}, metrics: [{', '.join(others)}]}}"
            raise InputError(
                f'the lm-eval task "{task.name}" aggregates {listing(lacking)} in a way that is '
                "not supported: only a mean, bleu, chrf and f1 are. "
                + (
                    f"To run it for the others, write {fix}."
                    if others
                    else "Run it with lm-eval itself."
                )
            )
        if not own:
            raise InputError(f'the lm-eval task "{task.name}" has none of the `metrics`. Add one.')
    return chosen


def _shares(
    entry: Task, built: Built, metrics: Mapping[str, list[Metric]], limit: int | None
) -> dict[str, dict[str, Any]]:
    """Give a group's tasks the headlines and weights with which their mean is its aggregate."""

    def is_in(metric: Metric, aggregate: Aggregate) -> bool:
        is_filter = aggregate.filters is None or metric.filter in aggregate.filters
        return metric.metric == aggregate.metric and is_filter

    figures = (
        (metric.name, aggregate.by_size)
        for aggregate in built.aggregates
        for own in metrics.values()
        for metric in own
        if is_in(metric, aggregate) and entry.headline in (None, metric.name)
    )
    headline, by_size = next(figures, (None, False))
    if headline is None:
        return {}
    sizes = {
        task.name: min(task.size, limit or task.size) if by_size else 1
        for task in built.tasks
        if any(metric.name == headline for metric in metrics[task.name])
    }
    total = sum(sizes.values())
    return {
        task.name: {"headline": headline, "weight": entry.weight * sizes[task.name] / total}
        if task.name in sizes
        else {"headline": None, "weight": 0.0}
        for task in built.tasks
    }


def _fields(
    entry: Task, sweep: Sweep, task: BuiltTask, metrics: list[Metric], index: str
) -> dict[str, Any]:
    """Write one of lm-eval's tasks as a sweep file would."""
    shared = {"type": "lm_eval", "task": task.name, "code_hash": task.code_hash, "index": index}
    scorers = {
        each.name: shared
        | {"metric": each.metric, "filter": each.filter, "aggregation": each.aggregation}
        | {"range": (0, 1) if each.is_share else None}
        for each in metrics
    }
    fields = {"data": task.file, "id": "doc_id", "version": task.version, "scorers": scorers}
    fields["description"] = f"lm-eval's {task.name}"
    if task.generation is None:
        prompt = {"context": "{{ contexts }}", "continuations": "{{ continuations }}"}
        return fields | {"prompts": {"lm-eval": prompt | {"delimiter": ""}}}
    prompt = {"text" if entry.chat else "completion": "{{ prompt }}"}
    defaults = {n: v for n, v in _API_DEFAULTS.items() if n not in given(sweep.params)}
    return fields | {"prompts": {"lm-eval": prompt}, "params": defaults | _params(task.generation)}


def _params(generation: dict[str, Any]) -> dict[str, Any]:
    """Translate generation settings. As in lm-eval, unknown ones go to the server as they are."""
    extra = {name: value for name, value in generation.items() if name != "do_sample"}
    until = extra.pop("until", None) or []
    stops = [each for each in ([until] if isinstance(until, str) else until) if each]
    params = {ours: extra.pop(name) for name, ours in _PARAMETERS.items() if name in extra}
    return params | ({"stop": stops} if stops else {}) | ({"extra_body": extra} if extra else {})
