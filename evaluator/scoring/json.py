"""The share of a target object's fields that the reply's JSON has right, and a score for each."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from evaluator.core import jsonio
from evaluator.core.calls import Reply
from evaluator.core.errors import InputError
from evaluator.core.json_path import ABSENT, at_path
from evaluator.core.key import fingerprint
from evaluator.core.rows import Row
from evaluator.core.wording import shown
from evaluator.scoring.fields import empty_target
from evaluator.scoring.reading.json_text import readings
from evaluator.scoring.rule import Asked, Rule
from evaluator.scoring.values import same_value
from evaluator.sweep.scorers import Json
from evaluator.trial.protocols import Names
from evaluator.trial.score import Score, Status

Fields: TypeAlias = dict[tuple[str, ...], Any]  # values by their paths


class JsonScorer(Rule):
    settings: Json
    binary = False
    _unclear = "the reply has no complete JSON object"

    def expect(self, row: Row, names: Names) -> Fields:
        target = self._target(row, names)
        if isinstance(target, str) and target.lstrip().startswith("{"):  # JSON, or as pandas writes
            target = next((found[0] for found in readings(target) if len(found) == 1), target)
        if target is None or target == {} or target == "":
            raise empty_target()
        if not isinstance(target, Mapping):
            raise InputError(
                f'needs an object as its target but finds "{shown(str(target))}". Name a column '
                'that holds one, or write its fields: {city: "{{ city }}", year: "{{ year }}"}.'
            )
        return dict(_fields(target, ()))

    def spell(self, targets: Fields) -> str:
        return jsonio.dumps({".".join(path): value for path, value in targets.items()}).decode()

    def apply(self, targets: Fields, reply: Reply, asked: Asked) -> Score:
        score = super().apply(targets, reply, asked)
        # A reply without an answer counts against each of its row's fields.
        return score._replace(parts=score.parts or dict.fromkeys(map(".".join, targets)))

    def _read(self, targets: Fields, text: str, asked: Asked, cut: bool) -> Score | None:
        given = _given(text, targets)
        if given is None or (cut and not given):
            return None
        fold = str.casefold if self.settings.ignore_case else str
        right = {p: same_value(given.get(p, ABSENT), value, fold) for p, value in targets.items()}
        parts = {".".join(path): float(is_right) for path, is_right in right.items()}
        wrong = {path: value for path, value in given.items() if not right[path]}
        vote = fingerprint(parts, fold(self.spell(wrong)))
        value = sum(right.values()) / len(right)
        return Score(Status.SCORED, value, shown(self.spell(given)), parts=parts, vote=vote)


def _fields(target: Mapping[Any, Any], path: tuple[str, ...]) -> Iterator[tuple[Any, Any]]:
    for key, value in target.items():
        if isinstance(value, Mapping) and value:
            yield from _fields(value, (*path, str(key)))
        else:
            yield (*path, str(key)), value


def _given(text: str, targets: Fields) -> Fields | None:
    """The wanted fields of the last object that has any. None if the reply has no object."""
    best: Fields | None = None
    for objects in readings(text):
        for each in reversed(objects):
            found = {p: value for p in targets if (value := at_path(each, p)) is not ABSENT}
            if isinstance(each, dict) and (best is None or len(found) > len(best)):
                best = found
            if found:
                break
        if best and len(best) == len(targets):
            break
    return best
