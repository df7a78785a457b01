"""What a run would take, in calls, tokens, money and time, and the gap that it could show."""

from typing import Any

import numpy as np

from evaluator.planning.checked_run import CheckedRun
from evaluator.planning.forecast import Forecast, least_seconds, total
from evaluator.planning.pending import PendingWork
from evaluator.results.contrasts import arms_of, contrasts_of
from evaluator.results.costs import spend
from evaluator.runs.cells import Cell
from evaluator.runs.open_run import OpenRun
from evaluator.runs.task import CompiledTask
from evaluator.stats import detectable_gap


def plan_fields(checked: CheckedRun) -> dict[str, Any]:
    """The plan as JSON. A figure that cannot be known is None."""
    run, pending = checked.run, checked.pending
    forecasts = [Forecast(need, checked.models) for need in pending.needs]
    called = {each.model for each in forecasts}
    seconds = {model.name: least_seconds(model, forecasts) for model in called}
    models = [
        {
            "model": name,
            **_found(pending, name),
            **_sum([each for each in forecasts if each.model is model]),
            "seconds": seconds.get(name, 0),
            "batch": model.batch,
            "missing": model.endpoint.missing if pending.by_lane[name] else None,
        }
        for name, model in checked.models.items()
    ]
    applications = [_application(checked, name) for name in checked.applications]
    seconds |= {each["model"]: each["seconds"] for each in applications if each["calls"]}
    known = [each for each in seconds.values() if each is not None]
    return {
        "format": 1,
        "out": str(run.folder.path),
        **_found(pending, *pending.stored_by_lane),
        "set_aside": sum(batch.calls for batch in checked.batches),
        "failed": pending.failed_by_lane.total(),
        **_with_applications(_sum(forecasts), [each for each in applications if each["calls"]]),
        "seconds": max(known, default=None if seconds else 0),
        "spent_usd": spend(run).usd,
        "budget_usd": run.sweep.budget_usd,
        "early_stop": run.sweep.early_stop is not None,
        "models": models + applications,
        "tasks": [_task(run, task) for task in run.tasks],
    }


def _found(pending: PendingWork, *lanes: str) -> dict[str, int]:
    """Count the replies that need no call: the folder's own, and those of other runs."""
    reused = sum(pending.reused_by_lane[lane] for lane in lanes)
    return {
        "stored": sum(pending.stored_by_lane[lane] for lane in lanes) - reused,
        "reused": reused,
    }


def _sum(forecasts: list[Forecast]) -> dict[str, Any]:
    def ends(field: str) -> list[float | None]:
        return [total(getattr(each, field)[end] for each in forecasts) for end in (0, 1)]

    return {
        "calls": sum(each.need.calls for each in forecasts),
        "calls_at_least": sum(each.least_calls for each in forecasts),
        "judge_calls": sum(each.need.calls for each in forecasts if each.need.config.judge),
        "tokens": {
            "input": sum(each.input_tokens for each in forecasts),
            "output": ends("output_tokens"),
        },
        "cost_usd": ends("cost_usd"),
        "prompt_cache": {
            "read_tokens": sum(each.cache_read for each in forecasts),
            "written_tokens": sum(each.cache_written for each in forecasts),
            "saved_usd": total(each.saved_usd for each in forecasts),
        },
        "measured": all(each.need.output is not None for each in forecasts if each.least_calls),
    }


def _application(checked: CheckedRun, name: str) -> dict[str, Any]:
    """Its tokens are unknown, and so is its cost unless the sweep states it."""
    application, pending = checked.applications[name], checked.pending
    settings, calls = application.settings, pending.by_lane[name]
    usd = None if calls and settings.cost_usd is None else calls * (settings.cost_usd or 0)
    own = [need for need in pending.application_needs if need.config.lane == name]
    busy = total(need.latency and need.latency * need.calls for need in own)
    bounds = [calls / settings.rpm * 60] if settings.rpm else []
    bounds += [busy / settings.concurrency] if busy and settings.concurrency else []
    return {
        "model": name,
        "application": True,
        **_found(pending, name),
        **_sum([]),
        "calls": calls,
        "calls_at_least": calls,
        "tokens": {"input": None, "output": [None, None]},
        "cost_usd": [usd, usd],
        "seconds": max(bounds, default=None if calls else 0),
        "batch": False,
        "missing": application.missing if calls else None,
    }


def _with_applications(sums: dict[str, Any], applications: list[dict[str, Any]]) -> dict[str, Any]:
    if not applications:
        return sums
    parts = [sums, *applications]
    return sums | {
        **{name: sum(each[name] for each in parts) for name in ("calls", "calls_at_least")},
        "tokens": applications[0]["tokens"],
        "cost_usd": [total(each["cost_usd"][end] for each in parts) for end in (0, 1)],
    }


def _task(run: OpenRun, task: CompiledTask) -> dict[str, Any]:
    clusters, gap = len(np.unique(task.clusters)), None
    if task.scorers and contrasts_of(arms_of(task.cells)):
        gap = detectable_gap(len(task), clusters, level=run.sweep.report.level)
    return {
        "task": task.name,
        "items": len(task),
        "of": len(task.items),
        "clusters": clusters,
        "repeats": task.repeats,
        "detectable_gap": gap,
        "cells": [_cell(task, cell) for cell in task.cells],
    }


def _cell(task: CompiledTask, cell: Cell) -> dict[str, Any]:
    row, solver = task.item(0).row, cell.variant.solver
    calls = cell.solver.forecast(row, task.names(row, cell.variant.vars))
    return {
        **cell.label,
        "steps": solver.calls if solver else 0,
        "messages": next(iter(calls), None),
    }
