"""The table of models by tasks, and what it says of whose mean beats whose."""

from math import comb, inf

from evaluator.core.errors import InputError
from evaluator.core.wording import counted
from evaluator.report.text import notes, phrases
from evaluator.report.text.blocks import Heading, ScoreGrid, Square
from evaluator.report.text.models import Models
from evaluator.report.text.phrases import Units, differs, series
from evaluator.report.text.tables import Intervals, differences, lacks_rows, result_heading, versus
from evaluator.results.analysis.run import Analysis
from evaluator.results.measure import Entry

_MAX_NAMES = 4


class ModelTable:
    """The table's grid and sentences, the same in every format."""

    def __init__(self, report: Analysis, models: Models) -> None:
        self._report, self._models = report, models
        self._sections = [
            task_report.headline for task_report in report.task_reports if task_report.headline
        ]
        if not self._sections:
            raise InputError("no task has a scorer, so there is no table. Add one and run again.")
        self._several = len(self._sections) > 1
        self._best_first = sorted(report.summary.models, key=self._sort_key)
        self._ranked = [entry for entry in self._best_first if entry["rank"]]
        self._units = Units.of((0, 1), [e for s in self._sections for e in s.overall.cells])
        self._interval = phrases.interval_name(report.settings.level)
        tasks = counted(len(self._sections), "task")
        self.heading = Heading(f"{counted(len(self._best_first), 'model')} on {tasks}")
        self.grid = self._grid()

    @staticmethod
    def _sort_key(entry: Entry) -> tuple[float, float]:
        """Models without a mean come last, in the order of their first task."""
        score = entry["tasks"][0]["score"]
        return entry["rank"] or inf, -score["estimate"] if score and not entry["rank"] else inf

    def _grid(self) -> ScoreGrid:
        order, priority = self._models.arranged([entry["model"] for entry in self._best_first])
        entries = [self._best_first[n] for n in order]
        rivals = len(entries) > 1
        summaries: dict[str, list[Square]] = {}
        columns, squares, lacking = [], [], set[str]()
        for number, section in enumerate(self._sections):
            cells = section.overall.cells
            units = Units.of(section.measure.scale.range, cells)
            own = [entry["tasks"][number] for entry in entries]
            gaps = {cell["model"] for cell in cells if lacks_rows(cell)}
            lacking |= set() if own[0]["left_out"] else gaps
            columns.append(result_heading(section.measure.task.name, units))
            found = [
                units.square(each["score"], rivals and each["leader"], entry["model"] in gaps)
                for entry, each in zip(entries, own, strict=True)
            ]
            squares.append(_about_models(found, entries, section.measure.heading))
        if self._ranked and self._several:
            means = [
                self._units.square(e, rivals and e["leader"], e["model"] in lacking)
                for e in entries
            ]
            summaries["Mean"] = _about_models(means, entries, {})
        if len(self._ranked) > 1:
            summaries["Rank"] = list(map(_rank, entries))
        is_percent = [tuple(s.measure.scale.range or ()) == (0, 1) for s in self._sections]
        unit = " in %" * any(is_percent) + " unless a range is given" * (len({*is_percent}) > 1)
        weights = {each["weight"] for each in entries[0]["tasks"] if not each["left_out"]}
        equal = " Each task counts equally in the mean." * (
            "Mean" in summaries and len(weights) == 1
        )
        return ScoreGrid(
            "Model",
            [*summaries, *columns],
            [self._models.with_step(entry["model"]) for entry in entries],
            list(zip(*summaries.values(), *squares, strict=True)),
            f"Scores{unit}, with {self._interval}s.{equal}",
            "the best of a column, and any that a paired test cannot tell from it",
            priority=priority,
            summaries=len(summaries),
        )

    @property
    def comparisons(self) -> list[Entry]:
        """Of the means. The mean of one task is its score, and takes the task's own verdicts."""
        squares = self._best_first[0]["tasks"]
        own = [s for s, each in zip(self._sections, squares, strict=True) if not each["left_out"]]
        if len(own := own or self._sections) == 1:
            models = len({arm.label["model"] for arm in own[0].arms})
            if len(own[0].arms) == models and len(own[0].by_ranks) == comb(models, 2):
                return list(own[0].overall.comparisons)
        return self._report.summary.comparisons

    @property
    def answer(self) -> list[str]:
        """Whom the best model beats, and its comparison with the runner-up."""
        if len(self._ranked) < 2:
            return []
        best, *others = self._ranked
        names = {best["model"], others[0]["model"]}
        [top] = [e for e in self.comparisons if {e["a"]["model"], e["b"]["model"]} == names]
        units = self._units
        if top["task"] is not None:
            [own] = [s for s in self._sections if s.measure.task.name == top["task"]]
            units = Units.of(own.measure.scale.range, own.overall.cells)
        level, sides = self._report.settings.level, (top["a"]["model"], top["b"]["model"])
        compared = phrases.verdict_sentence(top, units, *sides, level=level)
        # A lone task's leaders come from its own test, which this one must not contradict.
        said = [f"{'On the mean, ' * self._several}{compared}"] * (
            differs(top) != others[0]["leader"]
        )
        if len(others) == 1 and said:
            return said
        beaten = [each["model"] for each in others if not each["leader"]]
        tied = [each["model"] for each in others if each["leader"]]
        clauses = [f"beats {_named(beaten) if tied else 'every other model'}"] * bool(beaten)
        clauses += [f"cannot be told apart from {_named(tied)}"] * bool(tied)
        what = "mean" if self._several else "score"
        return [f"{best['model']} has the highest {what}. It {', but '.join(clauses)}.", *said]

    @property
    def notes(self) -> list[str]:
        """What a reader would otherwise get wrong about the figures."""
        entries, said = self._best_first, []
        squares = entries[0]["tasks"]
        if self._several:
            said += notes.absent_means(entries)
            said += [each["left_out"] for each in squares if each["left_out"]]
            weights = {each["task"]: each["weight"] for each in squares if not each["left_out"]}
            if len(set(weights.values())) > 1:
                named = [f"{task} {weight:g}" for task, weight in weights.items() if weight != 1]
                rest = ", and 1 for the rest" * (len(named) < len(weights))
                said.append(f"Weights in the mean: {', '.join(named)}{rest}.")
        else:
            absent = [e for e in entries if e["tasks"][0]["absent"]]
            said += [f"{e['model']}: {e['tasks'][0]['absent']}" for e in absent]
        if any(
            len(s.overall.cells) > len({a.label["model"] for a in s.arms}) for s in self._sections
        ):
            said.append("A model's score on a task pools all its prompts and settings.")
        if stopped := [each.measure.task.name for each in self._sections if each.stopped]:
            said.append(f"{_named(stopped)} stopped early, so these intervals may be too narrow.")
        return said

    @property
    def methods(self) -> str:
        settings, entries = self._report.settings, self._best_first
        named = notes.methods(entries, self.comparisons, settings.level, settings.correction)
        return f"{entries[0]['averaging']} The intervals are about these tasks, not others. {named}"

    def differences(self) -> Intervals:
        compared = [e for e in self.comparisons if e["task"] is None]  # a task lists its own
        lines = [("", versus(entry), entry) for entry in map(phrases.leader_first, compared)]
        return differences("Comparisons of the means", lines, self._units, self._interval)


def _about_models(squares: list[Square], entries: list[Entry], heading: Entry) -> list[Square]:
    both = zip(squares, entries, strict=True)
    return [square._replace(about=heading | {"model": entry["model"]}) for square, entry in both]


def _rank(entry: Entry) -> Square:
    if not entry["rank"]:
        return Square("none")
    return Square(str(entry["rank"]), (str(entry["rank_low"]), str(entry["rank_high"])))


def _named(names: list[str]) -> str:
    if len(names) > _MAX_NAMES:
        names = [*names[: _MAX_NAMES - 1], f"{len(names) - _MAX_NAMES + 1:,} others"]
    return series(names)
