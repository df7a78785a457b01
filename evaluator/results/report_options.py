"""The options that replace a sweep's `report` settings for one report."""

from pathlib import Path
from typing import Literal, TypedDict

from evaluator.sweep.origin import SourceLocation
from evaluator.sweep.settings import ReportSettings


class ReportOptions(TypedDict, total=False):
    """The fields of a sweep's `report` section."""

    level: float
    interval: Literal["auto", "bootstrap"]
    test: Literal["auto", "mcnemar", "permutation", "sign", "bootstrap"]
    correction: Literal["holm", "bh", "none"]
    unanswered: Literal["wrong", "skip"]
    failed: Literal["skip", "wrong"]
    majority: bool
    pass_at: int | None
    detail: bool


def settings_with(base: ReportSettings, options: ReportOptions) -> ReportSettings:
    fields = base.model_dump()
    # Either way to combine repeats replaces the other.
    if options.get("majority") or options.get("pass_at"):
        fields |= {"majority": False, "pass_at": None}
    return SourceLocation("report options", Path()).validate(ReportSettings, fields | dict(options))
