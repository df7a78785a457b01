"""The confusion table of a `choice` scorer whose targets are a few classes."""

import numpy as np

from evaluator import stats
from evaluator.results.analysis.estimates import figure, side_by_side
from evaluator.results.contrasts import Arm
from evaluator.results.measure import Entry, Measure
from evaluator.trial.score import Status

NO_ANSWER = "(no answer)"
_MAX_CLASSES = 12
_RESAMPLES = 2000


def confusion(measure: Measure, arm: Arm) -> Entry | None:
    """The table has every counted row. Macro-F1 and kappa are over those that gave an answer."""
    scores = measure.scores
    if scores.target is None or measure.whole or not 1 < len(scores.labels) <= _MAX_CLASSES:
        return None
    status, target, answer = (
        side_by_side(measure, column, arm.cells)
        for column in (scores.status, scores.target, scores.answer)
    )
    read = status == Status.SCORED
    if not read.any():
        return None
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
    return {
        **measure.heading,
        **arm.label,
        "gold": labels,
        "answers": [*labels, NO_ANSWER],
        "table": table,
        "macro_f1": figure(found.macro_f1),
        "kappa": found.kappa and figure(found.kappa),
    }
