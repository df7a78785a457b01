"""BFCL: each single-turn question with its functions as tools, and the calls that are accepted."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from evaluator.core.errors import InputError, listing
from evaluator.core.rows import Row
from evaluator.data.settings import FileData
from evaluator.data.sources import read_rows
from evaluator.tasks.columns import Prepared, Record, records
from evaluator.tasks.nested import with_objects

_DATA_FOLDER, _ANSWERS = "berkeley-function-call-leaderboard/bfcl_eval/data", "possible_answer"
_HOW_TO_GET = (
    "BFCL's data is in a git repository. Get it with\n"
    "  git clone https://github.com/ShishirPatil/gorilla && git -C gorilla checkout 6ea57973\n"
    "and give the folder gorilla as the task's `data`, or with --data."
)
_WITH_ANSWERS = ("simple", "simple_python", "multiple", "parallel", "parallel_multiple")
_IN_A_FOLDER = (*_WITH_ANSWERS, "irrelevance")
_CATEGORIES = (*_IN_A_FOLDER, "relevance")  # each may also begin with live_
_JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}


def prepare(rows: Iterable[Row], path: Path | None) -> Prepared:
    """Take the repository, a file of its questions, or rows that have `ground_truth` too."""
    files = _question_files(path) if path else []
    questions = [row for file in files for row in _read(file)] if files else list(rows)
    if not questions:
        raise InputError(_HOW_TO_GET)
    beside = [file.parent / _ANSWERS / file.name for file in files or filter(None, [path])]
    answers = {
        record.text("id"): record.cell("ground_truth")[1]
        for file in filter(Path.is_file, beside)
        for record in records("BFCL", _read(file))
    }
    for given in records("BFCL", questions):
        record = with_objects(given, "question", "function", "ground_truth")
        identity = record.text("id")
        category = re.sub(r"_[\d-]+$", "", identity)
        if category.removeprefix("live_") not in _CATEGORIES:
            raise InputError(
                f'row {record.number} is of the category "{category}", which this task cannot '
                f"check. Give it only these, or their live forms: {listing(_CATEGORIES)}."
            )
        turns = record.elements(list, "turns", "question")
        if len(turns) > 1:
            raise record.error(f'has {len(turns)} turns in "question", and not one')
        offers_none = record.row.get("function") == []
        functions = [] if offers_none else list(map(_function, record.records("function")))
        expected = []
        if category.removeprefix("live_") in _WITH_ANSWERS:
            expected = _expected(record, answers.get(identity), functions)
        columns = {
            "id": identity,
            "category": category,
            "messages": turns[0],
            "function": functions,
            "tools": [each | {"parameters": _schema(each["parameters"])} for each in functions],
            "ground_truth": expected,
        }
        yield record.rewritten(columns, dropping=["question"])


def _question_files(path: Path) -> list[Path]:
    """Find the repository's own files, which hold JSON lines despite their names."""
    if not path.is_dir():
        return [path] if path.match("BFCL_v?_*.json") else []
    data = path / _DATA_FOLDER if (path / _DATA_FOLDER).is_dir() else path
    return [file for name in _IN_A_FOLDER for file in sorted(data.glob(f"BFCL_v?_{name}.json"))]


def _read(file: Path) -> Iterator[Row]:
    return (row for _, row in read_rows(FileData(file=str(file), format="jsonl")))


def _function(record: Record) -> dict[str, Any]:
    parameters = with_objects(record, "parameters").cell("parameters")[1]
    if not isinstance(parameters, dict):
        raise record.error('needs an object as the "parameters" of each function')
    description = record.row.get("description") or ""
    return {"name": record.text("name"), "description": description, "parameters": parameters}


def _expected(record: Record, beside: Any, functions: list[dict[str, Any]]) -> list[Any]:
    """Read the right calls, each as {function: {parameter: [accepted values]}}."""
    answer = record.row.get("ground_truth") or beside
    if not answer:
        raise InputError(
            f'the question "{record.text("id")}" has no "ground_truth", in its row or in the file '
            f"of the same name under {_ANSWERS}/. {_HOW_TO_GET}"
        )
    answered = Record(record.benchmark, record.number, Row(ground_truth=answer))
    calls = answered.elements(dict, "calls", "ground_truth")
    offered = [each["name"] for each in functions]
    if len(offered) == len(calls) == len(calls[0]) == 1:  # the reference then ignores its name
        return [dict(zip(offered, calls[0].values(), strict=True))]
    if any(len(call) != 1 or call.keys().isdisjoint(offered) for call in calls):
        raise record.error('has a call in "ground_truth" to none of its functions')
    return calls


def _schema(described: dict[str, Any]) -> dict[str, Any]:
    """Turn BFCL's description of a value into JSON Schema, in which `required` says it all."""
    schema = {name: value for name, value in described.items() if name != "optional"}
    kind = schema.get("type", "any")
    schema["type"] = _JSON_TYPES.get(kind, kind)
    if "properties" in schema:
        schema["properties"] = {name: _schema(each) for name, each in schema["properties"].items()}
    if schema["type"] == "array":
        schema["items"] = _schema(schema.get("items", {}))
    return schema
