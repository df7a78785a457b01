"""A run's report, in every format. Making one never calls a provider."""

from typing import Unpack

from evaluator.planning.plan import Plan
from evaluator.report.analysis.whole import Analysis, ReportOptions, settings_with

__all__ = ["Report", "ReportOptions", "make_report"]


class Report(Analysis):
    pass


def make_report(plan: Plan, **options: Unpack[ReportOptions]) -> Report:
    return Report(plan, settings_with(plan.sweep.report, options))
