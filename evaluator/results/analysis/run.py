"""Everything that a report knows, as lists of plain entries. docs/results.md has their fields."""

from functools import cached_property

from evaluator.results.analysis.confusion import confusion
from evaluator.results.analysis.section import Section
from evaluator.results.analysis.summary import Summary
from evaluator.results.analysis.task import TaskReport
from evaluator.results.completion import Completion, completion
from evaluator.results.costs import reuse_totals, spend
from evaluator.results.measure import Entry
from evaluator.results.report_options import ReportOptions, settings_with
from evaluator.results.savings import cache_savings
from evaluator.runs.open_run import OpenRun
from evaluator.store.status import RunStatus


class Analysis:
    """The findings of a whole run, under one choice of report settings."""

    def __init__(self, run: OpenRun, options: ReportOptions) -> None:
        """The options replace the sweep's `report` settings."""
        settings = settings_with(run.sweep.report, options)
        self._run, self.settings, self.seed = run, settings, run.sweep.seed
        self.task_reports = [TaskReport(run, task, settings) for task in run.tasks]
        self.sections = [section for each in self.task_reports for section in each.sections]
        status, spent = RunStatus.read(run.folder), spend(run)
        self.run: Entry = {
            "replies": spent.replies,
            "seconds": status.seconds or None,
            "cost_usd": None if spent.unpriced else round(spent.usd, 12),
            "known_cost_usd": round(spent.usd, 12),
            "unpriced": spent.unpriced,
            "prompt_cache": cache_savings(run),
            "reused": reuse_totals(run),
            "versions": status.versions,
        }
        """Totals of the whole folder, over all starts."""

    @cached_property
    def complete(self) -> bool:
        """Whether no wanted row is pending or has failed."""
        return completion(self._run) is Completion.COMPLETE

    @property
    def results(self) -> list[Entry]:
        """One entry for each cell and scorer."""
        return [entry for each in self.task_reports for entry in each.results]

    @property
    def families(self) -> list[Entry]:
        """As `results`, with each prompt family's wordings pooled."""
        return [entry for section in self.sections for entry in section.overall.families]

    @property
    def slices(self) -> list[Entry]:
        """As `results` and `families`, within each slice."""
        parts = [part for section in self.sections for part in section.slices]
        return [entry for part in parts for entry in part.cells + part.families]

    @property
    def comparisons(self) -> list[Entry]:
        """Of the cells or families that differ on one axis: overall, then within each slice."""
        parts = [section.overall for section in self.sections]
        parts += [part for section in self.sections for part in section.slices]
        return [entry for part in parts for entry in part.comparisons]

    @property
    def rankings(self) -> list[Entry]:
        """Each scorer's families and lone prompts, best first, with `rank` and `groups`."""
        return [entry for section in self.sections for entry in section.ranking]

    @property
    def confusions(self) -> list[Entry]:
        """Of `choice` scorers with few classes. Only with `detail`."""
        found = (confusion(each.measure, arm) for each in self.sections for arm in each.arms)
        return list(filter(None, found)) if self.settings.detail else []

    @cached_property
    def summary(self) -> Summary:
        """The table of models by tasks, even of a single task."""
        return Summary(self._headlines, self.settings)

    @property
    def _headlines(self) -> list[Section]:
        return [each.headline for each in self.task_reports if each.headline]

    @property
    def models(self) -> list[Entry]:
        """Each model's mean over the tasks and its rank, if there are several tasks."""
        return self.summary.models if len(self._headlines) > 1 else []

    @property
    def model_comparisons(self) -> list[Entry]:
        """As `comparisons`, between the means in `models`."""
        return self.summary.comparisons if len(self._headlines) > 1 else []

    @property
    def tasks(self) -> list[Entry]:
        return [each.facts for each in self.task_reports]

    @property
    def latency(self) -> list[Entry]:
        return [entry for each in self.task_reports for entry in each.latency]

    def to_json(self) -> Entry:
        """Return all the lists. Only `latency` and `run` depend on when the replies arrived."""
        lists = ("results", "comparisons", "families", "slices", "rankings", "confusions", "models")
        return {
            "format": 1,
            "complete": self.complete,
            **{name: getattr(self, name) for name in (*lists, "model_comparisons", "tasks")},
            "settings": self.settings.model_dump() | {"seed": self.seed},
            "latency": self.latency,
            "run": self.run,
        }
