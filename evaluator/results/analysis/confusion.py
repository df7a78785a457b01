"""The confusion table of a `choice` scorer whose targets are classes."""

from dataclasses import replace

import numpy as np

from evaluator import stats
from evaluator.results.analysis.estimates import estimate, figure, side_by_side
from evaluator.results.contrasts import Arm
from evaluator.results.measure import Entry, Measure
from evaluator.results.table import MAX_LABELS
from evaluator.sweep.metric_settings import MACRO_F1
from evaluator.trial.score import Status

NO_ANSWER_LABEL = "(no answer)"
_FEW_CLASSES = 12  # beyond these, targets are classes only if they recur
_RESAMPLES = 2000


def confusion(measure: Measure, arm: Arm) -> Entry | None:
    """Return an arm's confusion table, or None if its targets are no classes.

    The table and macro-F1 have every counted row, and kappa those that gave an answer.

    Of very many classes there is only macro-F1.
    """
    scores, result = measure.scores, measure.result
    if not result.scorer.has_classes or result.metric or result.part or measure.whole:
        return None
    assert scores.target is not None
    assert scores.answer is not None
    status, target, answer = (
        side_by_side(measure, column, arm.cells)
        for column in (scores.status, scores.target, scores.answer)
    )
    read, classes = status == Status.SCORED, len(scores.labels)
    recur = classes <= _FEW_CLASSES or 2 * len(np.unique(target)) <= len(target)
    if classes < 2 or not recur or not read.any():
        return None
    by_class = replace(measure, result=result._replace(metric=MACRO_F1))
    entry = {
        **measure.heading,
        **arm.label,
        **dict.fromkeys(["gold", "answers", "table", "kappa"]),
        "macro_f1": estimate(by_class, by_class.sample(arm.cells), measure.clusters),
    }
    if classes > MAX_LABELS:
        return entry
    codes = sorted(scores.labels, key=scores.labels.__getitem__)
    given = [read & (answer == code) for code in codes] + [~read & ~measure.left_out(status)]
    table = [[int(np.count_nonzero(each & (target == code))) for each in given] for code in codes]
    clusters = np.broadcast_to(measure.row_clusters[: len(status), None], status.shape)
    found = stats.confusion(
        target[read],
        answer[read],
        clusters[read],
        _RESAMPLES,
        seed=measure.seed,
        level=measure.settings.level,
    )
    labels = [scores.labels[code] for code in codes]
    return entry | {
        "gold": labels,
        "answers": [*labels, NO_ANSWER_LABEL],
        "table": table,
        "kappa": found.kappa and figure(found.kappa),
    }
