"""The base of the scorers that call nothing: each is a pure function of a row and a reply."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

from evaluator.core.calls import Reply
from evaluator.core.rows import Row
from evaluator.core.wording import shown
from evaluator.scoring.fields import accepted, field
from evaluator.scoring.reading.extract import Extractor
from evaluator.trial.protocols import Names, Pins, Scorer, Steps, Transcript, Trial
from evaluator.trial.reasoning import without_reasoning
from evaluator.trial.score import UNFINISHED, Score, Status

Asked: TypeAlias = Callable[[], str]


class Rule(Scorer):
    """Compares the answer in a reply with the `target` of its settings. Subclasses give `_read`."""

    _unclear = "the reply holds no answer"

    def __init__(self, name: str, settings: Any, pins: Pins) -> None:
        super().__init__(name, settings, pins)
        self._target = field(settings.target)
        self._extract = Extractor(settings.extract) if settings.extract else None

    def expect(self, row: Row, names: Names) -> Any:
        """What `apply` needs of one row. Raises InputError for a row that cannot be scored."""
        return accepted(self._target(row, names))

    def spell(self, targets: Any) -> str:
        """Write what `expect` gave as text for people."""
        return " | ".join(targets)

    def target(self, row: Row, names: Names) -> str:
        return self.spell(self.expect(row, names))

    def score(self, trial: Trial, reply: Reply, transcript: Transcript) -> Steps[Score]:
        yield from ()
        targets = self.expect(trial.row, trial.names)
        score = self.apply(targets, reply, transcript.question)
        return Score._make((*score[:4], self.spell(targets), *score[5:]))  # faster than _replace

    def apply(self, targets: Any, reply: Reply, asked: Asked) -> Score:
        """`asked` gives the last user message, and is called only if the reply may echo it."""
        text = without_reasoning(reply.text)
        cut = reply.finish != "stop"
        if not text or text.isspace():
            return _unread(reply, "the reply is empty" if text == reply.text else "only reasoning")
        part = None
        if self._extract is not None:
            found = self._extract.find(text)
            if found is None or not found.text.strip():
                return _unread(reply, self._extract.lacking)
            text = part = found.text
            cut = cut and found.is_open_ended
            asked = str  # what was asked for by name is no echo
        return self._read(targets, text, asked, cut) or _unread(reply, self._unclear, part)

    @abstractmethod
    def _read(self, targets: Any, text: str, asked: Asked, cut: bool) -> Score | None:
        """Score the text, or give None if it holds no answer. `cut` text did not reach its end."""


def _unread(reply: Reply, note: str | None, part: str | None = None) -> Score:
    return UNFINISHED.get(reply.finish) or Score(Status.UNPARSED, None, part and shown(part), note)
