"""Tasks and items in the form that the page's script draws, for the file and the viewer alike.

Empty fields are left out. A *line* is a label followed by its texts and media.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluator.core.media import MEDIUM, is_reference
from evaluator.core.messages import call_text
from evaluator.core.wording import printable
from evaluator.report.html.media import medium_file, medium_type
from evaluator.report.text.phrases import name_of
from evaluator.results.analysis.task import TaskReport
from evaluator.results.contrasts import arms_of, family
from evaluator.results.measure import Entry, Measure
from evaluator.results.rows.reading import ResultRow, rows_at, split_transcript, trials_of
from evaluator.results.rows.search import reply_columns
from evaluator.results.rows.sides import Sides, spelled
from evaluator.results.rows.wording import finish_text, spending_text
from evaluator.runs.open_run import OpenRun
from evaluator.runs.task import CompiledTask, TrialRef

Line = list[Any]


def described(task_report: TaskReport) -> Entry:
    """All that the page must know of a task to offer filters and to draw its items."""
    task, sides = task_report.task, Sides(task_report.task.cells)
    keys, arms = list(sides), [sides.key(arm.label) for arm in arms_of(task.cells)]
    number_of = {key: number for number, key in enumerate(keys)}
    sections, headline = task_report.sections, task_report.headline
    measures = [section.measure for section in sections]
    return {
        "name": task.name,
        "total": max(task_report.wanted),
        "repeats": task.repeats,
        "cells": [
            {
                "model": cell.model,
                "prompts": [family(cell.variant.prompt), cell.variant.prompt],
                "side": number_of[sides.key(cell.label)],
            }
            for cell in task.cells
        ],
        "sides": [
            {
                "key": key,
                "name": printable(name_of(side.label, sides.axes)),
                "cells": side.cells,
                "isWording": key not in arms,
            }
            for key, side in sides.items()
        ],
        "slices": [[column, labels] for column, (labels, _) in task.slices.items()],
        "scorers": [{"name": printable(each.name), "range": each.range} for each in task.scorers],
        "headline": sections.index(headline) if headline else None,
        "results": [
            {
                "name": each.scorer,
                "scorer": task.scorers.index(each.result.scorer),
                "isMetric": bool(each.result.metric),
                "over": "mean" if each.result.is_of_set else each.metric,
                "range": each.scale.range,
                "best": [arms[number] for number in section.order[:2]],
            }
            for each, section in zip(measures, sections, strict=True)
        ],
    }


def side_scores(measure: Measure, sides: Sides, ranks: Sequence[int]) -> list[list[float]]:
    """For each of these items, its score on each side. NaN is written as null."""
    chosen, back = np.unique(np.array(ranks, np.int32), return_inverse=True)
    among = replace(measure, ranks=chosen)
    scores: list[list[float]] = (
        np.array([among.item_values(side.cells) for side in sides.values()]).T[back].tolist()
    )
    return scores


def shown_items(
    run: OpenRun, task: CompiledTask, ranks: Sequence[int], mask: NDArray[np.bool_]
) -> Iterator[Entry]:
    """These items, each with its rows that the mask picks by cell, rank and repeat."""
    replies = reply_columns(task)
    trials = [trials_of(task, mask, rank) for rank in ranks]
    rows = rows_at(run, (each for own in trials for each in own), task.scorers)
    for rank, own in zip(ranks, trials, strict=True):
        shown = [_row(run, trial, next(rows)) for trial in own]
        item = task.item(rank)
        data = [[name, spelled(value), *_media_in(run, value)] for name, value in item.row.items()]
        yield {
            "id": item.id,
            "row": int(task.positions[rank]),
            "slices": [int(codes[rank]) for _, codes in task.slices.values()],
            "data": _printable([line for line in data if line[0] not in replies]),
            "recorded": _printable([line for line in data if line[0] in replies]),
            "rows": shown,
        }


def _row(run: OpenRun, trial: TrialRef, row: ResultRow) -> Entry:
    asked, later = split_transcript(row)
    last = later.pop() if later and row["reply"] is not None else {}
    turns = [[f"step {n}", text] for n, text in enumerate(row["earlier_replies"], 1)]
    options = [each["content"] for each in asked if each["role"] == "continuation"]
    likelihoods = row.get("likelihoods") or []
    shown = {
        "cell": trial.cell.number,
        "repeat": trial.repeat,
        "asked": list(_lines(run, asked)),
        "turns": list(_lines(run, later)) if "transcript" in row else turns,
        "reasoning": row["reasoning"],
        "reply": row["reply"],
        "calls": [["tool call", call_text(call)] for call in last.get("tool_calls", ())],
        "output": None if row.get("output") is None else spelled(row["output"]),
        "likelihoods": [
            [f"{value:.4g}", options[n] if len(options) == len(likelihoods) else f"option {n}"]
            for n, value in enumerate(likelihoods)
        ],
        "logprobs": [
            [each["token"], each["logprob"], [[e["token"], e["logprob"]] for e in each["top"]]]
            for each in row.get("logprobs") or ()
        ],
        "error": row["error"],
        "finish": finish_text(row),
        "spent": spending_text(row) or None,
        "scores": [_score(each) for each in row["scores"].values()],
    }
    found: Entry = _printable(shown)
    return found


def _score(score: Entry) -> Entry:
    return {
        **{name: score[name] for name in ("status", "value", "extracted", "target", "note")},
        "parts": [*map(list, score.get("parts", {}).items())],
        "flipped": bool(score.get("flipped")) or None,
        "judges": [[each["model"], each["reply"] or ""] for each in score.get("judges", ())],
    }


def _lines(run: OpenRun, messages: Iterable[Mapping[str, Any]]) -> Iterator[Line]:
    for message in messages:
        text, calls, role = message["content"], message.get("tool_calls", ()), message["role"]
        line, start = [role], 0
        if role == "tool":
            line = ["tool error" if message.get("is_error") else "returned"]
        for medium in message.get("media", ()):
            line += filter(None, [text[start : medium["at"]], _medium(run, medium["digest"])])
            start = medium["at"]
        if text[start:] or (len(line) == 1 and not calls):
            line.append(text[start:])
        if len(line) > 1:
            yield line
        yield from (["tool call", call_text(call)] for call in calls)


def _media_in(run: OpenRun, value: Any) -> Iterator[Entry]:
    if is_reference(value):
        yield _medium(run, value[MEDIUM])
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _media_in(run, inner)


def _medium(run: OpenRun, digest: str) -> Entry:
    """Describe a medium for the page. It has no `type` if its file is missing."""
    path = medium_file(run.folder, digest)
    return {"digest": digest, "type": path and medium_type(path)}


def _printable(value: Any) -> Any:
    if isinstance(value, str):
        return value if value.isprintable() else printable(value)
    if isinstance(value, dict):
        return {name: _printable(v) for name, v in value.items() if v is not None and v != []}
    return [_printable(each) for each in value] if isinstance(value, list) else value
