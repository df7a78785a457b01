"""Runs a task's filters and metrics on one document, and turns their results into numbers."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import sacrebleu
from lm_eval.api import metrics
from lm_eval.api.instance import Instance

MEAN = "mean"
_AGGREGATIONS = {
    metrics.mean: MEAN,
    metrics.nanmean: MEAN,
    metrics.bleu: "bleu",
    metrics.chrf: "chrf",
    metrics.f1_score: "f1",
}


def aggregation_of(task: Any, metric: str) -> str | None:
    """How lm-eval makes the metric's figure, or None for a way that has no equal here."""
    return _AGGREGATIONS.get(task.aggregation().get(metric, metrics.mean))


def results_of(task: Any, doc: Any, responses: Sequence[Any]) -> dict[str, tuple[Any, Any]]:
    """Return, by filter, the filtered responses and what each metric makes of them."""
    kind = "generate_until" if isinstance(responses[0], str) else "loglikelihood"
    instances = [Instance(kind, doc, (), n, resps=[each]) for n, each in enumerate(responses)]
    task._instances = instances
    task.apply_filters()
    found = {}
    for name in instances[0].filtered_resps:
        filtered = [each.filtered_resps[name] for each in instances]
        found[name] = (filtered, task.process_results(doc, filtered))
    return found


def as_numbers(aggregation: str, result: Any) -> dict[str, Any]:
    """Return a row's own value, and its counts if the figure is of the whole set."""
    if aggregation == MEAN:
        value = float(result.item() if hasattr(result, "item") else result)
        if math.isinf(value):
            raise ValueError(f"a metric is {value}")
        return {} if math.isnan(value) else {"value": value}
    target, answer = result[0], result[1]
    if aggregation == "f1":
        if not {target, answer} <= {0, 1}:
            raise ValueError("lm-eval's f1 needs two classes, 0 and 1")
        return {
            "value": float(target == answer),
            "counts": [int(target and answer), int(target), int(answer)],
        }
    references, answers = metrics._sacreformat([target], [answer])
    measure = _translation_metric(aggregation)
    [counts] = measure._extract_corpus_statistics(answers, references)
    value = measure._compute_score_from_stats(counts).score / 100
    return {"value": min(value, 1.0), "counts": list(counts)}


def wrong_counts(aggregation: str, result: Any) -> list[int]:
    """The counts that a row has without an answer: of the other class, or of an empty text."""
    target = result[0]
    counts: list[int] = as_numbers(
        aggregation, (target, 1 - target if aggregation == "f1" else "")
    )["counts"]
    return counts


@cache
def _translation_metric(name: str) -> Any:
    return sacrebleu.BLEU(effective_order=True) if name == "bleu" else sacrebleu.CHRF()
