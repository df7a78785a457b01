"""What lm-eval writes with --log_samples: a line for each item and filter, and a results file."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evaluator.core import jsonio
from evaluator.core.calls import Reply
from evaluator.core.messages import Message
from evaluator.data.json_rows import json_object, jsonl_rows
from evaluator.data.settings import FileData
from evaluator.importers.sample import ImportedSample, finite, row_of, text_of

_STAMP = r"\d{4}-\d\d-\d\dT[\d.:-]+"
_SAMPLES = re.compile(rf"samples_(?P<task>.+)_(?P<stamp>{_STAMP})\.jsonl(\.gz)?")
_RESULTS = re.compile(rf".+_(?P<stamp>{_STAMP})\.json")
# A number is logged for each item, but the total is not the mean of those numbers.
_NOT_MEANS = {"perplexity", "bypass"}
# These normalise the options' likelihoods, so their choice may not be the likeliest option.
_RANKED_OTHERWISE = {"acc_norm", "acc_bytes", "acc_mutual_info"}


def is_log(path: Path) -> bool:
    return bool(_SAMPLES.fullmatch(path.name))


def samples_beside(path: Path) -> list[Path]:
    """The samples files of the run that a results file sums up."""
    named = _RESULTS.fullmatch(path.name)
    return sorted(path.parent.glob(f"samples_*_{named['stamp']}.jsonl*")) if named else []


def samples(path: Path) -> Iterator[ImportedSample]:
    named = _SAMPLES.fullmatch(path.name)
    task = named["task"] if named else path.stem.removeprefix("samples_")
    beside = next(path.parent.glob(f"*_{named['stamp']}.json"), None) if named else None
    summary = json_object(beside) if beside else {}
    model = summary.get("model_name") or path.resolve().parent.name.replace("__", "/")
    source = FileData(file=str(path))

    # The filters follow one another through the file, so what each gave is gathered first.
    filtered: dict[int, list[tuple[str | None, str | None, dict[str, float | None]]]] = {}
    for _, sample in jsonl_rows(source):
        line = sample.get("filter"), _answer(sample, sample["filtered_resps"]), _metrics(sample)
        filtered.setdefault(sample["doc_id"], []).append(line)
    filters = _filter_names(summary, task, max(map(len, filtered.values()), default=0))

    for _, sample in jsonl_rows(source):
        if sample["doc_id"] not in filtered:
            continue
        scores, extracted = {}, {}
        for turn, (logged, answer, metrics) in enumerate(filtered.pop(sample["doc_id"])):
            name = logged or filters[turn]
            suffix = "" if name == "none" else f"/{name}"
            for metric, value in metrics.items():
                scores[metric + suffix] = value
                if answer is not None and metric not in _RANKED_OTHERWISE:
                    extracted[metric + suffix] = answer
        yield ImportedSample(
            task=task,
            model=model,
            id=str(sample["doc_id"]),
            repeat=0,
            row=row_of({"target": sample["target"]}, sample["doc"]),
            messages=_messages(_requests(sample)[0][0]),
            outcome=Reply(_answer(sample, [replies[0] for replies in sample["resps"]]) or ""),
            latency=None,
            scores=scores,
            extracted=extracted,
        )


def _filter_names(summary: dict[str, Any], task: str, count: int) -> list[str]:
    """Name an item's lines in turn, since older releases do not log each line's filter."""
    if count == 1:
        return ["none"]
    keys = (summary.get("results") or {}).get(task, ())  # such as "exact_match,strict-match"
    names = list(dict.fromkeys(key.partition(",")[2] for key in keys if "," in key))
    return names if len(names) == count else [f"filter-{n + 1}" for n in range(count)]


def _metrics(sample: dict[str, Any]) -> dict[str, float | None]:
    """Return the item's scores. BLEU and its like have none: they log texts, to score together."""
    # Older releases do not list them, and put them after the hashes.
    names = sample.get("metrics") or list(sample)[list(sample).index("target_hash") + 1 :]
    return {
        name: finite(sample[name])
        for name in names
        if name not in _NOT_MEANS and isinstance(sample[name], int | float | None)
    }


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
