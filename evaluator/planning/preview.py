"""What a run would take, in calls, tokens, money and time, and the gap that it could show."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from evaluator.core.request import TrialRef
from evaluator.engine.start import CheckedRun, Options, make_draft
from evaluator.planning.forecast import Forecast, forecast, least_seconds, total
from evaluator.planning.trail import Trail
from evaluator.results.contrasts import arms_of, contrasts_of
from evaluator.results.costs import spend
from evaluator.runs.task import CompiledTask
from evaluator.stats import detectable_gap
from evaluator.sweep.load import SweepLike
from evaluator.terminal.plan import preview_text


@dataclass(frozen=True, repr=False)
class Preview:
    """Print it, or read `to_json()`. A figure that cannot be known is None."""

    _fields: dict[str, Any]

    @property
    def calls(self) -> int:
        """The new ones, judges included."""
        return int(self._fields["calls"])

    @property
    def stored(self) -> int:
        return int(self._fields["stored"])

    @property
    def cost_usd(self) -> tuple[float | None, float | None]:
        """Of the new calls. At the high end, every reply reaches its cap."""
        low, high = self._fields["cost_usd"]
        return low, high

    def to_json(self) -> dict[str, Any]:
        return self._fields

    def to_text(self, *, detail: bool = False) -> str:
        """`detail` prints each prompt whole."""
        return preview_text(self._fields, detail=detail)

    def __repr__(self) -> str:
        return self.to_text()


def make_preview(source: SweepLike, options: Options) -> Preview:
    draft = make_draft(source, options)
    with closing(draft.plan):
        return Preview(_fields(draft))


def _fields(draft: CheckedRun) -> dict[str, Any]:
    plan, survey = draft.plan, draft.survey
    forecasts = forecast(plan, survey, draft.models)
    seconds = least_seconds(forecasts, draft.models)
    models = [
        {
            "model": name,
            "stored": survey.stored_by_lane[name],
            **_sum([each for each in forecasts if each.need.caller.model == name]),
            "seconds": seconds.get(name, 0),
            "batch": model.batch,
            "missing": model.endpoint.missing if survey.jobs_by_lane[name] else None,
        }
        for name, model in draft.models.items()
    ]
    known = [each for each in seconds.values() if each is not None]
    return {
        "format": 1,
        "out": str(plan.folder.path),
        "stored": survey.stored,
        "in_batches": sum(batch.calls for batch in draft.batches),
        "failed": survey.failed_by_lane.total(),
        **_sum(forecasts),
        "seconds": max(known, default=None if seconds else 0),
        "spent_usd": spend(plan.stored.log, plan.prices).usd,
        "budget_usd": plan.sweep.budget_usd,
        "early_stop": plan.sweep.early_stop is not None,
        "models": models,
        "tasks": [_task(draft, task) for task in plan.tasks],
    }


def _sum(forecasts: list[Forecast]) -> dict[str, Any]:
    def ends(field: str) -> list[float | None]:
        return [total(getattr(each, field)[end] for each in forecasts) for end in (0, 1)]

    return {
        "calls": sum(each.need.calls for each in forecasts),
        "judge_calls": sum(each.need.calls for each in forecasts if each.need.is_judge),
        "tokens": {
            "input": sum(each.input_tokens for each in forecasts),
            "output": ends("output_tokens"),
        },
        "cost_usd": ends("cost_usd"),
        "measured": all(each.measured for each in forecasts),
    }


def _task(draft: CheckedRun, task: CompiledTask) -> dict[str, Any]:
    clusters, gap = len(np.unique(task.clusters)), None
    if task.graders and contrasts_of(arms_of(task.cells)):
        gap = detectable_gap(len(task), clusters, level=draft.plan.sweep.report.level)
    trails = (Trail(TrialRef(task, cell, 0, 0), draft.plan.stored) for cell in task.cells)
    return {
        "task": task.name,
        "items": len(task),
        "of": len(task.items),
        "clusters": clusters,
        "repeats": task.repeats,
        "detectable_gap": gap,
        "cells": [
            {
                **trail.trial.cell.label,
                "steps": len(trail.trial.cell.variant.steps),
                "messages": None if trail.trial.cell.recorded else trail.messages(),
            }
            for trail in trails
        ],
    }
