"""The program that has lm-eval build a task's or a group's requests, and writes them as rows.

It reads its order from standard input. If it fails, its standard output is the reason.
"""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from itertools import groupby
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from evaluator.core import jsonio
from evaluator.core.errors import InputError, one_line
from evaluator.usercode.lm_eval.built import Aggregate, Built, BuiltTask, Metric
from evaluator.usercode.lm_eval.loading import find, prepare_process
from evaluator.usercode.lm_eval.metrics import (
    MEAN,
    aggregation_of,
    as_numbers,
    results_of,
    wrong_counts,
)

_FEWSHOT_SEED = 1234  # lm-eval's default
_ROWS_TRIED = 10
_OTHER_WORDS = "Here are 12 other words, which say nothing.\n"
_ELSEWHERE = "which is not supported. Run it with lm-eval itself."


def build(name: str, include_path: str | None, num_fewshot: int | None, folder: str) -> None:
    prepare_process()
    with _about(name):
        found = find(name, include_path)
    # All are loaded before any is built, as in lm-eval, since both steps may draw random numbers.
    tasks, rows = {}, {}
    for each, member in found.members.items():
        with _about(each):
            tasks[each] = member.load()
    for each, task in tasks.items():
        with _about(each):
            rows[each] = _rows(task, num_fewshot)
    if not tasks:
        raise InputError(f'the lm-eval group "{name}" has no tasks. List some in its `task`.')
    Path(folder).mkdir(parents=True, exist_ok=True)
    built = []
    for number, (each, task) in enumerate(tasks.items()):
        with _about(each):
            generation = task.instances[0].args[1] if "prompt" in rows[each][0] else None
            metrics = _metrics(task, rows[each])
            _add_wrong_counts(task, rows[each], metrics)
            file = _write(Path(folder, f"{number}.jsonl"), rows[each])
        version, code_hash = task.VERSION, found.members[each].code_hash
        version = None if version is None else str(version)
        built.append(
            BuiltTask(each, file, len(rows[each]), version, code_hash, generation, metrics)
        )
    aggregates = [
        Aggregate(each.metric, each.filter_list, each.weight_by_size)
        for each in (found.group is not None and found.group.aggregate_metric_list) or ()
    ]
    index = _write(Path(folder, "index.json"), [[name, found.entries]])
    _write(Path(folder, "built.json"), [Built(index, built, aggregates)])


class _Unsupported(Exception):
    """Its message ends a sentence about the task."""


@contextmanager
def _about(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _Unsupported as problem:
        raise InputError(f'the lm-eval task "{name}" {problem}, {_ELSEWHERE}') from None
    except Exception as error:
        raise InputError(
            f'lm-eval could not build "{name}": {type(error).__name__}: {one_line(error)}. '
            "Check the task's file, and that its data and the packages that it needs are at hand."
        ) from None


def _rows(task: Any, num_fewshot: int | None) -> list[dict[str, Any]]:
    if getattr(task, "UNSAFE_CODE", False):  # as a Python class says it
        raise _Unsupported("would run the model's replies as code outside any sandbox")
    own = task.get_config("num_fewshot")
    # As in lm-eval, a task that states 0 keeps it.
    if num_fewshot and own == 0:
        raise InputError(
            f'the lm-eval task "{task.task_name}" is fixed at 0 examples, so lm-eval would ignore '
            "`num_fewshot`. Remove it."
        )
    task.set_config("num_fewshot", (own or 0) if num_fewshot is None else num_fewshot)
    task.set_fewshot_seed(_FEWSHOT_SEED)
    task.build_all_requests()
    rows = []
    for doc_id, grouped in groupby(task.instances, lambda each: each.doc_id):
        instances = sorted(grouped, key=lambda each: each.idx)
        doc = instances[0].doc
        row = {"doc_id": doc_id, **_requests(instances, task.instances[0])}
        rows.append(row | {"target": _target(task, doc, row), "doc": _as_json(doc)})
    return rows


def _requests(instances: list[Any], first: Any) -> dict[str, Any]:
    """Return the columns that hold one document's requests. `first` is the task's first."""
    kinds = {each.request_type for each in [first, *instances]}
    if kinds not in ({"generate_until"}, {"loglikelihood"}):
        raise _Unsupported(f"makes requests of the kind {' and '.join(sorted(kinds))}")
    if any(len(each.args) != 2 or not isinstance(each.args[0], str) for each in instances):
        raise _Unsupported("sends more than text")
    if kinds == {"generate_until"}:
        if len(instances) > 1 or (first.repeats or 1) > 1:
            raise _Unsupported("scores several replies to a document together")
        prompt, settings = instances[0].args
        if settings != first.args[1]:
            raise _Unsupported("changes its generation settings from one document to the next")
        return {"prompt": prompt}
    contexts, continuations = zip(*(each.args for each in instances), strict=True)
    if len(set(contexts)) == 1:
        return {"contexts": contexts[:1], "continuations": continuations}
    if len(set(continuations)) == 1:
        return {"contexts": contexts, "continuations": continuations[:1]}
    raise _Unsupported("varies both the context and the continuation, as acc_mutual_info does")


def _target(task: Any, doc: Any, row: dict[str, Any]) -> str:
    """The right answer as people are shown it. No score depends on it."""
    several_contexts = len(row.get("contexts", ())) > 1
    target = task.doc_to_text(doc) if several_contexts else task.doc_to_target(doc)
    options = row.get("contexts" if several_contexts else "continuations", ())
    is_index = isinstance(target, int) and 0 <= target < len(options)
    return str(options[target] if is_index else target)


def _as_json(doc: Any) -> Any:
    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else str(value)

    return json.loads(json.dumps(doc, default=plain), parse_constant=lambda _: None)


def _invented_responses(row: dict[str, Any]) -> list[list[Any]]:
    if "prompt" in row:
        # The long one shows a metric that counts, and so has no range.
        return [[""], [row["target"]], [f"{row['target']}\n{_OTHER_WORDS * 3}"]]
    count = max(len(row["contexts"]), len(row["continuations"]))
    falling = [(-2.5 * (n + 1), n == 0) for n in range(count)]
    return [falling, falling[::-1]]


def _metrics(task: Any, rows: list[dict[str, Any]]) -> list[Metric]:
    """Find the task's metrics by scoring invented responses, since its code may return any."""
    seen: dict[tuple[str, str], list[Any]] = {}
    failure: Exception = _Unsupported("has no metric")
    for row in rows[:: max(1, len(rows) // _ROWS_TRIED)]:
        for responses in _invented_responses(row):
            try:
                found = results_of(task, deepcopy(row["doc"]), responses)
            except Exception as error:
                failure = error
                continue
            for name, (_, results) in found.items():
                for metric, result in results.items():
                    seen.setdefault((metric, name), []).append(result)
    if not seen:
        raise failure
    if callable(task.get_config("process_results")):  # it may give some for only a few rows
        for name in dict.fromkeys(name for _, name in list(seen)):
            for metric in task.aggregation():
                seen.setdefault((metric, name), [])
    return [_metric(task, *names, results) for names, results in seen.items()]


def _metric(task: Any, metric: str, filter_name: str, results: list[Any]) -> Metric:
    with suppress(TypeError, ValueError):
        if aggregation := aggregation_of(task, metric):
            values = [as_numbers(aggregation, each).get("value", 0) for each in results]
            is_share = any(values) and all(0 <= each <= 1 for each in values)
            return Metric(metric, filter_name, aggregation, is_share or aggregation != MEAN)
    return Metric(metric, filter_name, None, False)


def _add_wrong_counts(task: Any, rows: list[dict[str, Any]], metrics: list[Metric]) -> None:
    """Give each row what it adds to the figures of the whole set if it gets no reply."""
    counted = {m.metric: m for m in metrics if m.aggregation not in (None, MEAN)}
    for row in rows if counted else ():
        found = results_of(task, deepcopy(row["doc"]), _invented_responses(row)[0])
        row["wrong_counts"] = {
            name: wrong_counts(str(each.aggregation), found[each.filter][1][name])
            for name, each in counted.items()
        }


def _write(file: Path, lines: Iterable[Any]) -> str:
    """Replace the file at once, since another run may be reading it."""
    with NamedTemporaryFile("w", dir=file.parent, delete=False) as written:
        written.writelines(json.dumps(line) + "\n" for line in lines)
    return str(Path(written.name).replace(file))


def main() -> None:
    with os.fdopen(os.dup(1), "w", encoding="utf-8") as reasons:
        os.dup2(2, 1)  # a task's code may print
        try:
            build(**jsonio.loads(sys.stdin.buffer.read()))
        except InputError as error:
            reasons.write(str(error))
            sys.exit(1)


if __name__ == "__main__":
    main()
