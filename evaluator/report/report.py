from typing import TypedDict, Unpack

from evaluator.planning.plan import Plan


class ReportOptions(TypedDict, total=False):
    level: float


class Report:
    pass


def make_report(plan: Plan, **options: Unpack[ReportOptions]) -> Report:
    return Report()
