"""What a sweep says of its models beside their names: their revisions and training steps."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from evaluator.sweep.model_settings import Model


@dataclass(frozen=True)
class Models:
    """Each mapping is by a model's name, and holds only the models that have a value."""

    revisions: dict[str, str] = field(default_factory=dict)
    steps: dict[str, float] = field(default_factory=dict)
    curves: dict[str, str] = field(default_factory=dict)  # the name of the curve that it is on

    @classmethod
    def of(cls, models: Sequence[Model]) -> "Models":
        """Collect them. If steps repeat, the curves are told apart by `model`, or else by name."""
        steps = {each.label: each.step for each in models if each.step is not None}
        curves: dict[str, str] = {}
        for curves in (
            dict.fromkeys(steps, ""),
            {each.label: each.model or "" for each in models if each.label in steps},
            {name: re.sub(r"\d+(?=\D*$)", "*", name) for name in steps},
        ):
            if len({(curves[name], step) for name, step in steps.items()}) == len(steps):
                break
        return cls({each.label: each.revision for each in models if each.revision}, steps, curves)

    def step(self, name: str) -> str:
        return f"{self.steps[name]:,}" if name in self.steps else ""

    def with_step(self, name: str, label: str | None = None) -> str:
        """Add a model's step to its name, or to a label, unless that already shows it."""
        is_plain = name not in self.steps or str(self.steps[name]) in re.findall(r"\d+", name)
        return (label or name) + ("" if is_plain else f" (step {self.step(name)})")

    def arranged(self, best_first: Sequence[str]) -> tuple[list[int], list[int]]:
        """Return the order of rows with these models, and which of the ordered rows matter most.

        Models with a step come first, in step order. A short table keeps the best, the last, and
        others at even distances.
        """
        stepped = [n for n, name in enumerate(best_first) if name in self.steps]
        others = [n for n, name in enumerate(best_first) if name not in self.steps]
        if not stepped:
            return others, []
        stepped.sort(key=lambda n: (self.curves[best_first[n]], self.steps[best_first[n]]))
        order = stepped + others
        first = [order.index(0), len(stepped) - 1, 0, *range(len(stepped), len(order))[:2]]
        halving = sorted(range(len(order)), key=lambda n: -(n & -n))
        return order, list(dict.fromkeys(first + halving))

    def revisions_note(self, limit: int | None = None) -> str:
        named = [f"{name} at {revision}" for name, revision in self.revisions.items()][:limit]
        return f"Revisions: {'; '.join(named)}." if named else ""
