"""The solvers. The one for prompts with the field `name` is `NameSolver` in the module `name`."""

from pkgutil import resolve_name

from evaluator.sweep.prompt_settings import Prompt
from evaluator.trial.protocols import Solver


def build_solver(kind: str, prompt: Prompt) -> Solver:
    """Raises InputError for a bad template, as the end of `prompt "name" ...`."""
    kind = "steps" if kind == "messages" else kind  # a lone chat is one step
    build = resolve_name(f"{__name__}.{kind}:{kind.title().replace('_', '')}Solver")
    solver: Solver = build(prompt)
    return solver
