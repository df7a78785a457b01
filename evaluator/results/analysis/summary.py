"""The table of models by tasks: each model's scores, their mean, its rank, and the leaders.

Intervals and tests are about these tasks, not others. A figure that is absent has a reason.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from math import comb, hypot

import numpy as np

from evaluator import stats
from evaluator.results.analysis.comparisons import NO_PAIRS, as_entry, decide, difference
from evaluator.results.analysis.estimates import NO_ESTIMATE, counts, estimate
from evaluator.results.analysis.overlap import joint_clusters, related
from evaluator.results.analysis.section import Section
from evaluator.results.measure import Entry
from evaluator.sweep.settings import ReportSettings

_DIGITS = 12  # scores that differ only beyond these are tied
_FIGURES = ("estimate", "low", "high")
_NO_PAIRS = NO_PAIRS | {"warning": "On one of the tasks, no item has a score on both sides."}
_STOPPED = "A task stopped early, and this interval does not allow for that: it may be too narrow."


class _Column:
    """One task's headline result for each model, with its prompts and settings pooled."""

    def __init__(self, section: Section) -> None:
        self.section, self.measure = section, section.measure
        self.task, self.range = self.measure.task, self.measure.scale.range
        self.weight = self.task.settings.weight
        self.cells: dict[str, list[int]] = defaultdict(list)
        for cell in self.task.cells:
            self.cells[cell.model].append(cell.number)
        self.samples = {model: self.measure.sample(cells) for model, cells in self.cells.items()}
        arms = zip(section.arms, section.overall.arms, strict=True)
        known = {tuple(arm.cells): entry for arm, entry in arms}
        self.scores = {
            model: {name: known[tuple(cells)][name] for name in NO_ESTIMATE}
            if tuple(cells) in known
            else estimate(self.measure, self.samples[model], self.measure.clusters)
            for model, cells in self.cells.items()
        }

    @property
    def left_out(self) -> str | None:
        """Why the task is no part of the mean."""
        if not self.weight:
            return f'"{self.task.name}" is left out of the mean: its weight is 0.'
        if not self.range:
            return f'"{self.task.name}" is left out of the mean: its score has no range.'
        return None

    def share(self, score: float | None) -> float | None:
        if score is None or self.range is None:
            return None
        return (score - self.range[0]) / (self.range[1] - self.range[0])

    def task_entry(self, model: str) -> Entry:
        score = self.scores.get(model)
        has_score = score is not None and score["estimate"] is not None
        return {
            **self.measure.heading,
            **{name: score and self.share(score[name]) for name in _FIGURES},
            "score": score if has_score else None,
            "range": self.range and list(self.range),
            "weight": self.weight,
            "leader": model in self.leaders,
            "absent": None if has_score else self._absent(model),
            "left_out": self.left_out,
        }

    def _absent(self, model: str) -> str:
        if model not in self.cells:
            return f'It was not run on "{self.task.name}".'
        measure, cells = self.measure, self.cells[model]
        rows = counts(measure.scores.status, measure.rows, cells)
        calls = counts(measure.table.answered, measure.rows, cells)
        if rows["failed"] > calls["failed"]:
            why = f'the scorer "{measure.scorer}" failed'
        elif rows["failed"]:
            why = "the calls failed"
        elif rows["pending"]:
            why = "the rows are pending"
        else:
            why = "the report's settings leave the rows out"
        return f'It has no score on "{self.task.name}": {why}.'

    def winners_and_losers(self, settings: ReportSettings) -> list[tuple[str, str]] | None:
        """The winner and loser of the task's comparisons, if each model has a single arm."""
        compared, models = self.section.overall.comparisons, len(self.cells)
        if len(self.section.arms) != models or len(compared) != comb(models, 2):
            return None
        names = [arm.label["model"] for arm in self.section.arms]
        return [
            (names[winner], names[loser]) for winner, loser in compared.winners_and_losers(settings)
        ]

    @cached_property
    def leaders(self) -> set[str]:
        """The models that the best one does not beat."""
        scores = {m: e["estimate"] for m, e in self.scores.items() if e["estimate"] is not None}
        if not scores:
            return set()
        best = max(scores, key=lambda model: round(scores[model], _DIGITS))
        found = self.winners_and_losers(self.measure.settings)
        if found is None:
            rivals = [model for model in scores if model != best]
            compared = [self._compared(best, model) for model in rivals]
            # The data chose the best model, so the correction is for all pairs, tested or not.
            untested = {"p": 1.0, "test": "undefined", "difference": 0}
            decide(compared + [untested] * comb(len(rivals), 2), self.measure.settings)
            found = _winners_and_losers(compared)
        return set(scores) - {loser for winner, loser in found if winner == best}

    def _compared(self, a: str, b: str) -> Entry:
        found = difference(self.measure, self.samples[a], self.samples[b], self.measure.clusters)
        return found | {"a": {"model": a}, "b": {"model": b}}


class Summary:
    """The models over all tasks. `sections` has each task's headline result."""

    def __init__(self, sections: Sequence[Section], settings: ReportSettings) -> None:
        self._settings = settings
        self._columns = [_Column(section) for section in sections]
        self._counted = [column for column in self._columns if not column.left_out]
        self._groups = [
            [self._counted[number] for number in group]
            for group in related([column.task for column in self._counted])
        ]
        names = dict.fromkeys(model for column in self._columns for model in column.cells)
        self._means = {model: self._mean(model) for model in names}
        self._ranked = [name for name, mean in self._means.items() if mean["estimate"] is not None]

    @cached_property
    def models(self) -> list[Entry]:
        """One entry per model, in the sweep's order."""
        unranked = {**dict.fromkeys(["rank", "rank_low", "rank_high"]), "leader": False}
        ranks = self._ranks()
        return [mean | ranks.get(model, unranked) for model, mean in self._means.items()]

    @cached_property
    def comparisons(self) -> list[Entry]:
        """Each pair of the models that have a mean, corrected for the number of pairs."""
        if len(self._ranked) < 2:
            return []
        groups = [self._task_scores(group) for group in self._groups]
        items = sum(len(task.clusters) for group in groups for task in group)
        is_stopped = any(column.section.stopped for column in self._counted)
        entries = []
        for (i, j), found in stats.paired_means(groups, self._settings.level).items():
            entry: Entry = {"task": None, "scorer": None, "axis": "model", "slice": None}
            entry |= {"a": _label(self._ranked[i]), "b": _label(self._ranked[j])}
            entry |= as_entry(found) if found else _NO_PAIRS
            entry["pairs_lost"] = items - entry["pairs"]
            entry["warning"] = entry["warning"] or (_STOPPED if is_stopped else None)
            entries.append(entry | {"token_ratio": None})
        decide(entries, self._settings)
        return entries

    def _task_scores(self, group: list[_Column]) -> list[stats.TaskScores]:
        found, joint = [], joint_clusters([column.measure for column in group])
        for column, clusters in zip(group, joint, strict=True):
            low, high = column.range or (0, 1)
            values = [column.measure.values(column.cells[name]) for name in self._ranked]
            shares = (np.array(values) - low) / (high - low)
            end = max(column.measure.items_wanted(cell.number) for cell in column.task.cells)
            found.append(stats.TaskScores(shares[:, :end], clusters[:end], column.weight))
        return found

    def _mean(self, model: str) -> Entry:
        tasks = {column: column.task_entry(model) for column in self._columns}
        entry: Entry = {"model": model, **dict.fromkeys(_FIGURES), "method": "undefined"}
        entry |= {"averaging": self._averaging, "tasks": list(tasks.values()), "absent": None}
        if not self._counted:
            return entry | {"absent": "No task has both a weight and a score with a range."}
        # A mean over fewer tasks would not be comparable with the other models'.
        if reasons := [tasks[each]["absent"] for each in self._counted if tasks[each]["absent"]]:
            return entry | {"absent": " ".join(reasons)}
        total = sum(column.weight for column in self._counted)
        mean = sum(each.weight * tasks[each]["estimate"] for each in self._counted) / total
        entry["estimate"] = mean
        if any(tasks[column]["low"] is None for column in self._counted):
            return entry

        def margin(end: str) -> float:
            """Combine the tasks' margins by Zou and Donner's MOVER. Within a group they add up."""
            each = [
                sum(c.weight * abs(tasks[c][end] - tasks[c]["estimate"]) for c in group)
                for group in self._groups
            ]
            return float(hypot(*each) / total)

        low, high = max(mean - margin("low"), 0.0), min(mean + margin("high"), 1.0)
        return entry | {"low": low, "high": high, "method": "mover"}

    @cached_property
    def _averaging(self) -> str:
        weights = {column.weight for column in self._counted}
        text = (
            f"Each task counts {'by its weight' if len(weights) > 1 else 'equally'}, with its "
            "headline score as a share of its range, and all of the model's prompts and settings "
            "pooled."
        )
        return " ".join([text, *filter(None, (column.left_out for column in self._columns))])

    def _ranks(self) -> dict[str, Entry]:
        means = {name: round(self._means[name]["estimate"], _DIGITS) for name in self._ranked}
        if not means:
            return {}
        # The mean of one task is that task's score, and must not get a second verdict.
        alone = self._counted[0] if len(self._counted) == 1 else None
        if alone:
            leaders = alone.leaders
        else:
            best = max(means, key=means.__getitem__)
            decided = _winners_and_losers(self.comparisons)
            leaders = set(means) - {loser for winner, loser in decided if winner == best}
        # The other corrections would not keep the limits' level.
        by_holm = self._settings.model_copy(update={"correction": "holm"})
        beaten = alone.winners_and_losers(by_holm) if alone else None
        if beaten is None:
            compared = self.comparisons
            if self._settings.correction != "holm":
                compared = [dict(entry) for entry in compared]
                decide(compared, by_holm)
            beaten = _winners_and_losers(compared)
        at = {name: number for number, name in enumerate(means)}
        found = [(at[a], at[b]) for a, b in beaten if a in at and b in at]
        ranks = {}
        for name, (low, high) in zip(means, stats.rank_limits(len(at), found), strict=True):
            rank = 1 + sum(other > means[name] for other in means.values())
            limits = {"rank_low": min(low, rank), "rank_high": max(high, rank)}
            ranks[name] = {"rank": rank, **limits, "leader": name in leaders}
        return ranks


def _label(model: str) -> Entry:
    """Label a model as a cell is labelled, with the other axes pooled."""
    return {"model": model, "prompt": None, "params": {}, "vars": {}}


def _winners_and_losers(comparisons: Sequence[Entry]) -> list[tuple[str, str]]:
    """The winner and the loser of each comparison of models that has them."""
    other = {"a": "b", "b": "a"}
    decided = (entry for entry in comparisons if entry["verdict"] in other)
    return [(e[e["verdict"]]["model"], e[other[e["verdict"]]]["model"]) for e in decided]
