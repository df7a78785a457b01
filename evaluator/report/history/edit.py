"""One line on what the latest edit changed, with its paired test against the version before."""

from contextlib import ExitStack, closing
from pathlib import Path

from evaluator.core.errors import InputError
from evaluator.core.wording import counted
from evaluator.report.compare.compare import STOPPED_EARLY, Pairing
from evaluator.report.compare.sides import Side, open_sides
from evaluator.report.history.listing import listed_changes
from evaluator.report.text.phrases import Units, differs, name_of, p_clause, varying_axes
from evaluator.results.measure import Entry
from evaluator.runs.changes import changes
from evaluator.runs.manifest import read_manifest
from evaluator.store.folder import RunFolder
from evaluator.store.history import versions_of

_MAX_CHANGES = 3


def edit_line(path: Path) -> str | None:
    """Describe a folder's current version against the one before. None if there is none."""
    versions = list(versions_of(RunFolder(path)).values())
    if len(versions) < 2:
        return None
    old, new = versions[-2:]
    what = ""
    try:
        before, after = (read_manifest(each, each.require_run()) for each in (old, new))
        what = f" ({listed_changes(changes(before, after, new.items), _MAX_CHANGES)})"
        with ExitStack() as stack:
            ours, theirs = map(Side.with_headlines, open_sides(new.address, old.address))
            for side in (ours, theirs):
                stack.enter_context(closing(side.run))
            outcome = _outcome(Pairing(ours, theirs).compared().comparisons)
    except InputError as error:
        outcome = f"no paired test, since {str(error).split('. ')[0].rstrip('.')}"
    return f"Against {old.address}{what}: {outcome}."


def _outcome(comparisons: list[Entry]) -> str:
    """Put the clearest of the comparisons into words, and count the others."""
    paired = [entry for entry in comparisons if entry["difference"] is not None]
    if not paired:
        return "no item has a score in both"
    entry = min(paired, key=lambda each: (1 if each["p"] is None else each["p"], -_moved(each)))
    if not any(map(_moved, paired)):
        return f"no score changed, on {counted(_pairs(paired), 'item')} in both"
    units = Units.of(entry["range"], entry["scores"].values())
    where = [entry["task"]] * (len({each["task"] for each in paired}) > 1)
    for side in "ab":
        labels = [each[side] for each in paired if each["task"] == entry["task"]]
        if any(label != labels[0] for label in labels):
            where.append(name_of(entry[side], varying_axes(labels)))
    subject = entry["scorer"] + f" of {', '.join(dict.fromkeys(where))}" * bool(where)
    old, new = (units.score(entry["scores"][side]["estimate"]) for side in "ba")
    gap = "+" * (entry["difference"] > 0) + units.gap(entry["difference"])
    test = "" if entry["p_adjusted"] is None else f", {p_clause(entry['p_adjusted'])}"
    verdict = {"a": "better", "b": "worse"}.get(entry["verdict"], "no detectable difference")
    text = (
        f"{subject} went from {old} to {new}, {verdict} ({gap}, {units.interval(entry)}{test}, "
        f"{counted(entry['pairs'], 'pair')})"
    )
    if STOPPED_EARLY in entry["notes"]:
        text += "; a version stopped early, so this may overstate the gap"
    if len(paired) > 1:
        text += f"; {sum(map(differs, paired)):,} of {len(paired):,} comparisons show a difference"
    return text


def _moved(entry: Entry) -> float:
    """Measure how much changed. The result is 0 only if every item kept its score."""
    return float((entry["wins"] or 0) + (entry["losses"] or 0) + abs(entry["difference"]))


def _pairs(comparisons: list[Entry]) -> int:
    tasks = {entry["task"] for entry in comparisons}
    return sum(max(e["pairs"] for e in comparisons if e["task"] == task) for task in tasks)
