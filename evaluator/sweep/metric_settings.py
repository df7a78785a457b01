"""The names of the metrics that a scorer can ask for."""

import re
from typing import Annotated, TypeAlias

from pydantic import AfterValidator

from evaluator.core.errors import unknown

MAJORITY, MACRO_F1 = "majority", "macro_f1"
METRIC_NAME = rf"pass@[1-9][0-9]{{0,8}}|{MAJORITY}|{MACRO_F1}"


def pass_at_of(metric: str | None) -> int | None:
    """The K of pass@K, or None for another metric."""
    return int(metric.removeprefix("pass@")) if metric and metric.startswith("pass@") else None


def _known(name: str) -> str:
    if not re.fullmatch(METRIC_NAME, name):
        raise ValueError(unknown("metric", name, ["pass@K", MAJORITY, MACRO_F1]))
    return name


Metric: TypeAlias = Annotated[str, AfterValidator(_known)]
