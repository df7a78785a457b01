"""The names of the metrics that a scorer can ask for."""

import re
from typing import Annotated, TypeAlias

from pydantic import AfterValidator

from evaluator.core.errors import unknown


def _known(name: str) -> str:
    if not re.fullmatch(r"pass@[1-9][0-9]{0,8}|majority|macro_f1", name):
        raise ValueError(unknown("metric", name, ["pass@K", "majority", "macro_f1"]))
    return name


Metric: TypeAlias = Annotated[str, AfterValidator(_known)]
