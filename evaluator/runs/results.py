"""The results that a task declares: each scorer's own and its metrics', and which it can have."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from evaluator.core.errors import unknown
from evaluator.core.wording import counted
from evaluator.runs.task import CompiledTask
from evaluator.scoring.lm_eval import LmEvalScorer
from evaluator.scoring.translation import TranslationScorer
from evaluator.sweep.metric_settings import (
    MACRO_F1,
    MACRO_MEAN,
    METRIC_NAME,
    NOT_ATTEMPTED,
    OF_ATTEMPTS,
    OF_THE_SET,
    pass_at_of,
)
from evaluator.sweep.origin import SourceLocation
from evaluator.trial.protocols import Scorer

_WITH_PARTS = ("python", "json")
_WITH_LABELS = ("choice", "exact", "number", "math")


class Result(NamedTuple):
    """What a report has one section for: a scorer's own score, one of its parts, or a metric."""

    name: str
    scorer: Scorer
    part: str | None = None
    metric: str | None = None

    @property
    def is_of_set(self) -> bool:
        """Whether it is a figure of the whole set, and not a mean over items."""
        return self.metric in OF_THE_SET or counter_of(self.scorer) is not None


def declared_results(scorer: Scorer) -> list[Result]:
    """Its own, then its metrics'. Its parts are known only from its scores."""
    metrics = dict.fromkeys(scorer.settings.metrics)
    further = [Result(f"{scorer.name}/{each}", scorer, metric=each) for each in metrics]
    return [Result(scorer.name, scorer), *further]


def counter_of(scorer: Scorer) -> TranslationScorer | LmEvalScorer | None:
    """The scorer, if its result is a formula of its rows' counts."""
    if isinstance(scorer, LmEvalScorer):
        return scorer if scorer.is_of_set else None
    return scorer if isinstance(scorer, TranslationScorer) else None


def declining_verdict(scorer: Scorer) -> str | None:
    """The verdict by which a judge says that a reply makes no attempt."""
    return getattr(scorer.settings, "not_attempted", None)


def is_higher_better(name: str) -> bool:
    """False for the share not attempted: to decline is worse than a right answer, and better
    than a wrong one. Reports say where it differs, but name no winner, and it gates nothing.
    """
    return not name.endswith(f"/{NOT_ATTEMPTED}")


def may_have_parts(scorer: Scorer) -> bool:
    return getattr(scorer.settings, "type", None) in _WITH_PARTS


def headline_part(task: CompiledTask) -> Result | None:
    """The task's `headline`, if it can only be a part."""
    name = task.settings.headline or ""
    if any(each.name == name for scorer in task.scorers for each in declared_results(scorer)):
        return None
    for scorer in sorted(filter(may_have_parts, task.scorers), key=lambda each: -len(each.name)):
        key = name.removeprefix(f"{scorer.name}/")
        if key not in (name, "") and not re.fullmatch(METRIC_NAME, key):
            return Result(name, scorer, part=key)
    return None


def check_results(task: CompiledTask, at: SourceLocation) -> None:
    """Refuse the metrics and the headline that no reply could give the task."""
    names: list[str] = []
    for scorer in task.scorers:
        for result in declared_results(scorer):
            for problem in _problems(task, result, names):
                place = at.at("scorers", scorer.name, "metrics")
                raise place.error(f'scorer "{scorer.name}" {problem}')
            names.append(result.name)
    if (name := task.settings.headline) not in (None, *names) and not headline_part(task):
        problem = unknown("headline", str(name), names) if names else "a headline needs a scorer."
        if re.fullmatch(f".*/({METRIC_NAME})", str(name)):
            problem += " A metric must be among its scorer's `metrics`."
        raise at.at("headline").error(problem)
    if name and not is_higher_better(name):
        raise at.at("headline").error(
            f'"{name}" cannot be the headline, since more of it is not better. Name its scorer, '
            "or the scorer's f_score."
        )


def _problems(task: CompiledTask, result: Result, earlier: list[str]) -> Iterator[str]:
    name, scorer, _, metric = result
    if name in earlier:
        yield f'gives a second result called "{name}". Rename a scorer.'
    if result.is_of_set and scorer.settings.aggregate == "all":
        yield "gives a figure of the whole set, which `aggregate: all` cannot apply to. Remove one."
    if metric and counter_of(scorer):
        yield f"gives a figure of the whole set, and cannot have {metric}. Remove its `metrics`."
    tries = pass_at_of(metric) or 0
    if tries > task.repeats:
        has = counted(task.repeats, "repeat")
        yield f"has {metric}, and its task has {has}. Give the task `repeats: {tries}`."
    if tries and (scorer.binary is False or scorer.range not in (None, (0, 1))):
        yield f"cannot have {metric}, which needs scores of 0 or 1. Remove it from `metrics`."
    if metric == MACRO_MEAN and not task.slices:
        yield f"has {metric}, the mean over the task's first slice. Give the task `slices`."
    if metric == MACRO_MEAN and scorer.range != (0, 1):
        yield f"cannot have {metric}, which needs scores from 0 to 1. Give it `range: [0, 1]`."
    if metric in OF_ATTEMPTS and not (declining_verdict(scorer) and scorer.binary):
        yield (
            f"cannot have {metric}, which needs a single judge whose labels score 0 or 1, and "
            "whose `not_attempted` names one of them."
        )
    kind = getattr(scorer.settings, "type", None)
    if metric == MACRO_F1 and not (scorer.has_classes or kind in _WITH_LABELS):
        yield (
            f"cannot have {metric}, which needs a label as each row's answer and target. Put it on "
            f"a scorer of one of these types: {', '.join(_WITH_LABELS)}."
        )
