"""Reads a judge's reply. Anything but an allowed verdict is a failure of the judge."""

import re
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from evaluator.core.calls import Reply
from evaluator.core.errors import listing
from evaluator.core.text import label_key
from evaluator.core.wording import shown
from evaluator.scoring.reading.extract import Extractor
from evaluator.scoring.reading.numbers import parse_number, spelling
from evaluator.sweep.scorers import Extract, Judge
from evaluator.trial.reasoning import without_reasoning
from evaluator.trial.score import Score, Status

_PAIRWISE = {"A": 1.0, "tie": 0.5, "B": 0.0}  # for the answer that is shown first
_VERDICT_FIELD = "verdict"
_UNFINISHED = {
    "length": "the judge reached its token cap before a verdict: raise max_tokens in its params",
    "refusal": "the judge declined to give a verdict",
}
_OUT_OF = re.compile(r"(?:/|out of) ?(\d{1,9})\.?$")


def judge_labels(settings: Judge) -> dict[str, float] | None:
    """The verdicts allowed, each with its score. None for a judge with a scale."""
    return None if settings.scale is not None else dict(settings.labels or _PAIRWISE)


def judge_range(settings: Judge) -> tuple[float, float]:
    """The lowest and highest score that the judge can give."""
    scores = settings.scale or (settings.labels or _PAIRWISE).values()
    return min(scores), max(scores)


def read_verdict(settings: Judge, reply: Reply) -> Score:
    """SCORED with the verdict's value, or FAILED with the reason. A bad regex is an InputError."""
    extractor = Extractor(settings.extract or Extract(json=_VERDICT_FIELD))
    part = extractor.find(without_reasoning(reply.text))
    if part is None or (part.is_open_ended and reply.finish != "stop"):
        return Score(Status.FAILED, note=_UNFINISHED.get(reply.finish) or extractor.lacking)
    labels = judge_labels(settings)
    if labels is None:
        return _on_scale(part.text.strip(), *judge_range(settings))
    return _labelled(part.text, labels)


def _labelled(verdict: str, labels: Mapping[str, float]) -> Score:
    key = label_key(verdict)
    for label, value in labels.items():
        if label_key(label) == key:
            return Score(Status.SCORED, value, label)
    number = parse_number(key)
    for label, value in labels.items():
        if number is not None and parse_number(label) == number:  # 1.0 for the label 1
            return Score(Status.SCORED, value, label)
    return _no_verdict(verdict, f"one of {listing(labels)}")


def _on_scale(verdict: str, low: float, high: float) -> Score:
    out_of = _OUT_OF.search(verdict)
    if out_of is None:
        number = parse_number(verdict)
    else:  # 4/5 is 4 on a scale up to 5, and means nothing on another
        number = parse_number(verdict[: out_of.start()]) if int(out_of[1]) == high else None
    if (
        number is None
        or (number.percent and high != 100)
        or not Fraction(str(low)) <= number.value <= Fraction(str(high))
    ):
        return _no_verdict(verdict, f"a number from {low:g} to {high:g}")
    return Score(Status.SCORED, float(number.value), spelling(number.value))


def _no_verdict(verdict: str, allowed: str) -> Score:
    return Score(Status.FAILED, note=f'the judge\'s verdict "{shown(verdict)}" is not {allowed}')


def verdict_schema(settings: Judge) -> dict[str, Any]:
    """A strict JSON schema. The reason comes first, so that the verdict can follow from it."""
    labels = judge_labels(settings)
    verdict: dict[str, Any]
    if labels is None:
        # Anthropic refuses `minimum` and `maximum`, so the range is only described.
        low, high = judge_range(settings)
        verdict = {"type": "number", "description": f"From {low:g} to {high:g}."}
    else:
        verdict = {"type": "string", "enum": list(labels)}
    path = (settings.extract and settings.extract.json_field) or _VERDICT_FIELD
    outermost, *inner = path.split(".")
    for key in reversed(inner):
        verdict = _object({key: verdict})
    return _object({"reason": {"type": "string"}, outermost: verdict})


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
