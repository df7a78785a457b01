"""The names of the metrics that a scorer can ask for."""

import re
from typing import Annotated, TypeAlias

from pydantic import AfterValidator

from evaluator.core.errors import unknown

MAJORITY, MACRO_F1 = "majority", "macro_f1"
MACRO_MEAN, NOT_ATTEMPTED, F_SCORE = "macro_mean", "not_attempted", "f_score"
OF_ATTEMPTS = (NOT_ATTEMPTED, F_SCORE)
OF_THE_SET = (MACRO_F1, MACRO_MEAN, *OF_ATTEMPTS)
METRIC_NAME = "|".join(["pass@[1-9][0-9]{0,8}", MAJORITY, *OF_THE_SET])


def pass_at_of(metric: str | None) -> int | None:
    """The K of pass@K, or None for another metric."""
    return int(metric.removeprefix("pass@")) if metric and metric.startswith("pass@") else None


def _known(name: str) -> str:
    if not re.fullmatch(METRIC_NAME, name):
        raise ValueError(unknown("metric", name, ["pass@K", MAJORITY, *OF_THE_SET]))
    return name


Metric: TypeAlias = Annotated[str, AfterValidator(_known)]
