"""What a reader must know before trusting a report's figures, as plain sentences."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from evaluator.core.errors import listing
from evaluator.core.wording import counted, duration, money, shown
from evaluator.report.text.phrases import interval_name, name_of, series, slice_name, varying_axes
from evaluator.results.analysis.run import Analysis
from evaluator.results.analysis.section import Section
from evaluator.results.measure import Entry, Measure
from evaluator.runs.results import counter_of
from evaluator.sweep.metric_settings import MACRO_F1, MAJORITY, NOT_ATTEMPTED
from evaluator.usercode.scores import MAX_PARTS

_CORRECTIONS = {
    "holm": "corrected by Holm's method",
    "bh": "corrected by Benjamini and Hochberg's method",
    "none": "not corrected for the number of comparisons",
}
NO_SCORER = (
    "This task has no scorer. Read its replies with evaluator show or export, or add a scorer and "
    "run again: no reply is paid for twice."
)
_ROW_KINDS = (  # statuses, the setting that says how they count, and what they lack
    (("unparsed", "truncated", "refused"), "unanswered", "no readable answer"),
    (("failed", "pending"), "failed", "no result"),
)
_MAX_REASONS = 3
_MAX_WARNINGS = 3
_MAX_ARMS_READ = 12


def run_notes(report: Analysis, limit: int | None = None) -> list[str]:
    """What bears on the whole report, to be shown first. `limit` bounds each list in it."""
    gaps = [] if report.complete else list(_gaps(report))
    if limit and (more := len(gaps) - limit) > 0:
        gaps[limit:] = [f"rows are also lacking in {counted(more, 'other scorer')}"]
    notes = [] if report.complete else [f"INCOMPLETE: {'; '.join(gaps)}."]
    mixed = [each for each in sorted(report.run["versions"].items()) if len(each[1]) > 1]
    for model, versions in mixed[:limit]:
        notes.append(
            f"{model} answered as {series(versions)}. If its weights changed, its scores mix "
            "them: give it a new revision."
        )
    if limit and len(mixed) > limit:
        notes[-1] += f" The same goes for {counted(len(mixed) - limit, 'other model')}."
    return notes


def _gaps(report: Analysis) -> Iterator[str]:
    lacking: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for task_report in report.task_reports:
        task = f" of {task_report.task.name}" * (len(report.task_reports) > 1)
        for scorer, counts in task_report.lacking().items():
            lacking["" if scorer is None else f' in the scorer "{scorer}"{task}'].update(counts)
    for where, total in lacking.items():
        if kinds := [f"{total[kind]:,} {kind}" for kind in ("pending", "failed") if total[kind]]:
            yield f"of {counted(total.total(), 'row')}, {series(kinds)}{where}"


def extent(facts: Entry) -> str:
    """How much of a task the figures rest on."""
    text = counted(facts["items"], "item")
    if facts["clusters"] < facts["items"]:
        text += f" in {counted(facts['clusters'], 'cluster')}"
    if facts["repeats"] > 1:
        text += f", {facts['repeats']} repeats each"
    if facts["sample"]:
        text += f", a sample of {facts['available']:,}"
    return text


def stopping_note(*tasks: Entry) -> str:
    if not (stops := [facts["early_stop"] for facts in tasks if facts["early_stop"]]):
        return ""
    saved, planned = (sum(stop[n] for stop in stops) for n in ("calls_saved", "calls_planned"))
    where = f" in {len(stops):,} of {len(tasks):,} tasks" * (len(stops) < len(tasks))
    return (
        f"Early stopping saved {saved:,} of {counted(planned, 'call')} "
        f"({saved / max(planned, 1):.0%}){where}. "
        f"Its comparisons are {stops[0]['overall_level'] * 100:g}% confidence "
        "sequences, which hold however often they were looked at; the gap at which a comparison "
        "stops tends to overstate the true one."
    )


def means_note(models: Sequence[Entry]) -> str:
    text = f"{models[0]['averaging']} The interval is about these tasks, not others."
    return " ".join([text, *absent_means(models)])


def averaged(models: Sequence[Entry]) -> list[str]:
    """The names of the tasks that count in the models' means."""
    return [task["task"] for task in models[0]["tasks"] if not task["left_out"]]


def absent_means(models: Sequence[Entry]) -> list[str]:
    """One sentence for each reason why models have no mean."""
    said = []
    for reason in dict.fromkeys(model["absent"] for model in models if model["absent"]):
        names = [model["model"] for model in models if model["absent"] == reason]
        who = "any model" if len(names) == len(models) > 1 else listing(names)
        squares = next(model["tasks"] for model in models if model["absent"] == reason)
        why = [each["absent"] for each in squares if each["absent"] and not each["left_out"]]
        if (more := len(why) - _MAX_REASONS) > 0:
            why[_MAX_REASONS:] = [f"It has none on {counted(more, 'other task')}."]
        if len(names) > 1:
            why = [re.sub("^It has", "They have", re.sub("^It was", "They were", w)) for w in why]
        said.append(f"There is no mean over the tasks for {who}. {' '.join(why) or reason}")
    return said


def section_notes(section: Section) -> list[str]:
    cells, arms = section.overall.cells, section.overall.arms
    # Of many comparisons, the short report names only a few.
    is_read = section.measure.settings.detail or len(arms) <= _MAX_ARMS_READ
    compared = section.overall.comparisons if is_read else []
    return [
        *_scoring(section),
        *row_notes(section),
        *without_scores(arms, varying_axes(cells)) * any(arm["items"] for arm in arms),
        *warnings([*(e for e in arms if e["items"]), *(e for e in compared if e["pairs"])]),
    ]


def without_scores(arms: Iterable[Entry], axes: Sequence[str]) -> list[str]:
    names = [
        name_of(arm, axes) + (f" on {slice_name(arm['slice'])}" if arm.get("slice") else "")
        for arm in arms
        if not arm["items"]
    ]
    return [f"No row has a score for {listing(names)}."] if names else []


def warnings(entries: Iterable[Entry]) -> list[str]:
    """List the commonest warnings, since each cell of a small task has much the same one."""
    alike: dict[str, str] = {}
    for text, _ in Counter(each["warning"] for each in entries if each["warning"]).most_common():
        alike.setdefault(re.sub(r"[\d,.]+", "", text), text)
    return list(alike.values())[:_MAX_WARNINGS]


def _scoring(section: Section) -> Iterator[str]:
    measure = section.measure
    if measure.whole:
        yield "Each cluster is scored as one item, which is right only if all its rows are."
    if measure.metric == MACRO_F1:
        yield "Scores are macro-F1: the mean of the classes' F1. A missing answer lowers recall."
    elif measure.metric == NOT_ATTEMPTED:
        yield "Scores are the share of rows not attempted. Neither more nor less of it is better."
    elif measure.result.is_of_set:
        yield "Scores are of the whole set, and not means of the rows' scores."
    elif measure.pass_at:
        yield f"Scores are pass@{measure.pass_at}: the chance of a right answer in that many tries."
    elif measure.metric == MAJORITY:
        yield "Each item is scored by the answer that most of its repeats give."
    elif measure.settings.pass_at:
        yield "Repeats are averaged: pass@k needs scores that are right or wrong."


def _parts(measure: Measure) -> Iterator[str]:
    part, keys = measure.result.part, measure.scores.parts.keys()
    if keys and part not in keys and np.isnan(measure.scores.value).all():
        yield f'No row has the score "{measure.scorer}". Its scorer gave: {listing(keys)}.'
    if measure.scores.parts.has_too_many and part == keys[0]:
        yield (
            f"The scorer gave over {MAX_PARTS} different keys, and only the first {MAX_PARTS} are "
            "reported. Rows exported as JSON lines have all."
        )


def row_notes(section: Section) -> Iterator[str]:
    measure, cells = section.measure, section.overall.cells
    total: Counter[str] = sum((Counter(cell["counts"]) for cell in cells), Counter())
    scale = measure.scale
    wrong = "wrong" if scale.binary else f"the lowest score{'' if scale.range else ' seen'}"
    if counter_of(measure.result.scorer):
        wrong = "empty translations"
    elif measure.metric == MACRO_F1:
        wrong = "misses"
    yield from _parts(measure)
    for kinds, rule, what in _ROW_KINDS:
        if parts := [f"{total[kind]:,} {kind}" for kind in kinds if total[kind]]:
            fate = (
                f"Counted as {wrong}" if getattr(measure.settings, rule) == "wrong" else "Left out"
            )
            yield f"{fate}, with {what}: {series(parts)}, of {counted(total.total(), 'row')}."
    reasons = sorted(measure.scores.notes.items(), key=lambda each: (-each[1], each[0]))
    for reason, count in reasons[:_MAX_REASONS] if total["failed"] else ():
        yield f"{counted(count, 'row')} failed with: {shown(reason)}"
    if 2 * total["unparsed"] > total.total():
        yield (
            "Most rows are unparsed, so the scorer or the prompt may be at fault. To see why: "
            "evaluator show DIR --status unparsed."
        )
    if total["truncated"]:
        yield "Truncated rows reached the token cap before an answer: raise max_tokens."
    if capped := sum(cell["capped"] for cell in cells):
        yield f"Read although cut off by max_tokens: {counted(capped, 'reply', 'replies')}."


def rows_in_all(sections: Sequence[Section], reasons: int = _MAX_REASONS) -> list[str]:
    """What became of the rows of these sections, in a few sentences however many there are."""
    # A scorer's parts and metrics share its rows.
    own = {(s.measure.task.name, s.measure.result.scorer.name): s for s in reversed(sections)}
    tasks = len({task for task, _ in own})
    by_kind: defaultdict[str, Counter[str]] = defaultdict(Counter)
    by_reason: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for (task, scorer), section in reversed(own.items()):
        name = scorer if tasks == 1 else task if tasks == len(own) else f"{task}: {scorer}"
        for why, count in section.measure.scores.notes.items():
            by_reason[why][name] += count
        for cell in section.overall.cells:
            for kind, count in [*cell["counts"].items(), ("capped", cell["capped"])]:
                by_kind[kind][name] += count

    def where(places: Counter[str]) -> str:
        (name, count), *others = (+places).most_common()
        return "" if len(own) == 1 else f" ({count:,} in {name})" if others else f" (in {name})"

    said = []
    for kinds, rule, what in _ROW_KINDS:
        if parts := [f"{by_kind[k].total():,} {k}" for k in kinds if by_kind[k].total()]:
            is_wrong = getattr(sections[0].measure.settings, rule) == "wrong"
            fate = "Given the lowest score" if is_wrong else "Left out"
            places = sum((by_kind[kind] for kind in kinds), Counter[str]())
            said.append(f"{fate}, with {what}: {series(parts)}{where(places)}.")
    commonest = sorted(by_reason.items(), key=lambda each: (-each[1].total(), each[0]))
    for why, places in commonest[:reasons] if by_kind["failed"].total() else ():
        said.append(f"{counted(places.total(), 'row')}{where(places)} failed with: {shown(why)}")
    if cut := by_kind["truncated"].total() + by_kind["capped"].total():
        said.append(f"Cut off by max_tokens: {counted(cut, 'row')}. Raise max_tokens.")
    return said


def methods(
    estimates: Iterable[Entry], compared: Sequence[Entry], level: float, correction: str
) -> str:
    def named(field: str, entries: Iterable[Entry]) -> str:
        return ", ".join(sorted({entry[field] for entry in entries} - {"undefined", "sequence"}))

    text = ""
    if intervals := named("method", (e for e in [*estimates, *compared] if "level" not in e)):
        text = f"{interval_name(level)}s: {intervals}."
    if tests := named("test", compared):
        corrected = f", {_CORRECTIONS[correction]}" if len(compared) > 1 else ""
        text += f" Paired tests: {tests}{corrected}."
    return text.strip()


def method_note(report: Analysis, compared: Sequence[Entry]) -> str:
    """Name the methods of a report's estimates, and of the comparisons that it lists."""
    estimates = (entry for section in report.sections for entry in section.overall.arms)
    return methods(estimates, compared, report.settings.level, report.settings.correction)


def totals_note(report: Analysis) -> str:
    run = report.run
    said = [_spending_note(run), _reuse_note(run["reused"]), _cache_note(run["prompt_cache"])]
    return " ".join(filter(None, said))


def _reuse_note(reused: Entry) -> str:
    if not reused["replies"]:
        return ""
    cost = "" if reused["cost_usd"] is None else f", which cost {money(reused['cost_usd'])} there"
    return f"Reused from other runs: {counted(reused['replies'], 'reply', 'replies')}{cost}."


def _cache_note(cache: Entry) -> str:
    read, saved = cache["read_tokens"], cache["saved_usd"]
    if not (read or saved):
        return ""
    text = f"Prompt caches supplied {counted(read, 'input token')}"
    if not saved:
        return f"{text}."
    if saved < 0:
        return f"{text}, and writing to them cost {money(-saved)} more than that saved."
    return f"{text}, which saved {money(saved)}."


def _spending_note(run: Entry) -> str:
    if not run["replies"]:
        return ""
    text = f"In all: {counted(run['replies'], 'reply', 'replies')}"
    if run["seconds"]:
        text += f", {duration(run['seconds'])}"
    if run["cost_usd"] is not None:
        return f"{text}, {money(run['cost_usd'])}."
    if not run["known_cost_usd"]:
        return f"{text}, cost unknown."
    return f"{text}, {money(run['known_cost_usd'])} and {run['unpriced']:,} of unknown cost."
