"""Checks that a task's prompts for base models fit the rest of it, and ties scorers to them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from evaluator.core.rows import Row
from evaluator.runs.suspects import Part
from evaluator.scoring.likelihood import LikelihoodScorer
from evaluator.solvers.context import ContextSolver
from evaluator.sweep.settings import Sweep, Task
from evaluator.trial.protocols import Names, Scorer, Solver


def misfits(sweep: Sweep, task: Task) -> Iterator[tuple[Part, str]]:
    """Yield each part that cannot work with another, and the end of a sentence about it."""
    forms = {name: prompt.form for name, prompt in task.prompts.items()}
    ranked = [name for name, form in forms.items() if form == "context"]
    recorded = [f'the recorded model "{m.label}"' for m in sweep.models_of(task) if m.recorded]
    others = [f'prompt "{name}"' for name in forms if name not in ranked] + recorded
    for name, form in forms.items():
        if task.tools and form in ("completion", "context"):
            yield ("prompts", name), "is not a chat, so it takes no tools. Move it to another task."
    for name, scorer in task.scorers.items():
        part = ("scorers", name)
        if scorer.type == "likelihood" and others:
            fix = "Move it to another task, or use a prompt with `context` and `continuations`."
            yield part, f"needs likelihoods, and {others[0]} gives text. {fix}"
        elif scorer.type == "lm_eval" and ranked and recorded:
            fix = "List the other models in the task's `models`."
            yield part, f"needs likelihoods, and {recorded[0]} gives text. {fix}"
        elif scorer.type not in ("likelihood", "python", "lm_eval") and ranked:
            fix = "Give it `type: likelihood`, or move that prompt to another task."
            yield part, f'reads text, and prompt "{ranked[0]}" gives likelihoods. {fix}'


def give_options(solvers: Mapping[str, Solver], scorers: Sequence[Scorer]) -> None:
    """Let each likelihood scorer see what the prompts have a row choose among."""
    ranked = {name: each for name, each in solvers.items() if isinstance(each, ContextSolver)}
    for scorer in scorers:
        if isinstance(scorer, LikelihoodScorer):
            scorer.options_of = {name: partial(_texts, each) for name, each in ranked.items()}


def _texts(solver: ContextSolver, row: Row, names: Names) -> list[str]:
    return [option.text for option in solver.options(row, names)]
