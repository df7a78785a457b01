"""What lm-eval writes with --log_samples: a line for each item and filter, and a results file."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evaluator.core import jsonio
from evaluator.core.calls import Message, Reply
from evaluator.data.json_rows import json_field, jsonl_rows
from evaluator.data.settings import FileData
from evaluator.importers.result import ImportedSample, finite, row_of, text_of

_STAMP = r"\d{4}-\d\d-\d\dT[\d.:-]+"
_SAMPLES = re.compile(rf"samples_(?P<task>.+)_(?P<stamp>{_STAMP})\.jsonl(\.gz)?")
_RESULTS = re.compile(rf".+_(?P<stamp>{_STAMP})\.json")
# A number is logged for each item, but the total is not the mean of those numbers.
_NOT_MEANS = {"perplexity", "bypass"}
# These weigh the options' likelihoods first, so their choice may not be the likeliest option.
_RANKED_OTHERWISE = {"acc_norm", "acc_bytes", "acc_mutual_info"}


def is_log(path: Path) -> bool:
    return bool(_SAMPLES.fullmatch(path.name))


def samples_beside(path: Path) -> list[Path]:
    """The samples files of the run that a results file sums up."""
    named = _RESULTS.fullmatch(path.name)
    return sorted(path.parent.glob(f"samples_*_{named['stamp']}.jsonl*")) if named else []


def results(path: Path) -> Iterator[ImportedSample]:
    named = _SAMPLES.fullmatch(path.name)
    task = named["task"] if named else path.stem.removeprefix("samples_")
    summary = next(path.parent.glob(f"*_{named['stamp']}.json"), None) if named else None
    stated = json_field(FileData(file=str(summary)), "model_name") if summary else None
    model = stated or path.resolve().parent.name.replace("__", "/")
    source = FileData(file=str(path))

    # The filters follow one another through the file, so the scores are gathered first.
    scores: dict[int, dict[str, float | None]] = {}
    extracted: dict[int, dict[str, str]] = {}
    lines = Counter(sample["doc_id"] for _, sample in jsonl_rows(source))
    filters = _filter_names(summary, task, max(lines.values(), default=0))
    lines.clear()
    for _, sample in jsonl_rows(source):
        item, answer = sample["doc_id"], _answer(sample, sample["filtered_resps"])
        name = sample.get("filter", filters[lines[item]])
        lines[item] += 1
        suffix = "" if name == "none" else f"/{name}"
        for metric in _metrics(sample):
            scores.setdefault(item, {})[metric + suffix] = finite(sample[metric])
            if answer is not None and metric not in _RANKED_OTHERWISE:
                extracted.setdefault(item, {})[metric + suffix] = answer

    seen = set()
    for _, sample in jsonl_rows(source):
        if (item := sample["doc_id"]) in seen:
            continue
        seen.add(item)
        yield ImportedSample(
            task=task,
            model=model,
            id=str(item),
            repeat=0,
            row=row_of({"target": sample["target"]}, sample["doc"]),
            messages=_messages(_requests(sample)[0][0]),
            outcome=Reply(_answer(sample, [replies[0] for replies in sample["resps"]]) or ""),
            latency=None,
            scores=scores.get(item, {}),
            extracted=extracted.get(item, {}),
        )


def _filter_names(summary: Path | None, task: str, count: int) -> list[str]:
    """Names for an item's lines in turn, since older releases do not log each line's filter."""
    if count == 1:
        return ["none"]
    totals = json_field(FileData(file=str(summary)), "results") if summary else None
    keys = (totals or {}).get(task, ())  # such as "exact_match,strict-match"
    names = list(dict.fromkeys(key.partition(",")[2] for key in keys if "," in key))
    return names if len(names) == count else [f"filter-{n + 1}" for n in range(count)]


def _metrics(sample: dict[str, Any]) -> list[str]:
    """Those with a number for the item: BLEU and its like log texts, to be scored all at once."""
    # Older releases do not list them, and put them after the hashes.
    names = sample.get("metrics") or list(sample)[list(sample).index("target_hash") + 1 :]
    return [
        name
        for name in names
        if name not in _NOT_MEANS and isinstance(sample[name], int | float | None)
    ]


def _requests(sample: dict[str, Any]) -> list[list[Any]]:
    return [list(arguments.values()) for arguments in sample["arguments"].values()]


def _answer(sample: dict[str, Any], responses: list[Any]) -> str | None:
    """The generated text, or the likeliest option. None if one given text was only weighed."""
    requests = _requests(sample)
    if not isinstance(requests[0][-1], str):  # the settings of a generation
        first = responses[0]
        return str(first[0] if isinstance(first, list) and first else first)
    if len(requests) == 1:
        return None
    # Mutual information asks for each option once more, with no context.
    options = [
        (float(response[0]), context, ending)
        for (context, ending, *_), response in zip(requests, responses, strict=True)
        if context or not requests[0][0]
    ]
    _, context, ending = max(options, key=lambda option: option[0])
    differ_in_context = len({str(context) for _, context, _ in options}) > 1
    return f"{context if differ_in_context else ''}{ending}".strip()


def _messages(context: Any) -> list[Message]:
    if isinstance(context, list):  # a chat, as JSON text in a list of one
        turns = jsonio.loads(context[0])
        return [Message(role=turn["role"], content=text_of(turn["content"])) for turn in turns]
    return [Message(role="user", content=context)]
