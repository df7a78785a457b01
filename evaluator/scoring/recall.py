"""The share of the wanted things that the reply names."""

from typing import Any

from evaluator.core.errors import InputError
from evaluator.core.rows import Row, as_list
from evaluator.core.wording import shown
from evaluator.scoring.fields import as_text, empty_target
from evaluator.scoring.rule import Asked, Rule
from evaluator.trial.protocols import Names
from evaluator.trial.score import Score, Status


class RecallScorer(Rule):
    binary = False

    def expect(self, row: Row, names: Names) -> list[list[str]]:
        target = self._target(row, names)
        listed = as_list(target)
        if listed is None and as_text(target, "target").strip():
            raise InputError(
                f'needs a list as its target but finds "{shown(str(target))}". Write one such as '
                '[[Paris], [Rome, Roma]], or split a column: {{ answers.split(";") }}.'
            )
        things = []
        for thing in listed or ():
            aliases = [as_text(alias, "target").strip() for alias in _aliases(thing)]
            if any(aliases):
                things.append([alias for alias in aliases if alias])
        if not things:
            raise empty_target()
        return things

    def spell(self, targets: list[list[str]]) -> str:
        return "; ".join(aliases[0] for aliases in targets)

    def _read(self, targets: list[list[str]], text: str, asked: Asked, cut: bool) -> Score | None:
        lowered = text.lower()
        named = [thing for thing in targets if any(alias.lower() in lowered for alias in thing)]
        if cut and not named:
            return None
        return Score(Status.SCORED, len(named) / len(targets), self.spell(named))


def _aliases(thing: Any) -> list[Any]:
    aliases = as_list(thing)
    return [thing] if aliases is None else aliases
