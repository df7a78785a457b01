"""The target is the likeliest of a prompt's continuations."""

from collections.abc import Callable, Mapping

from evaluator.core.calls import Reply
from evaluator.core.errors import InputError, listing
from evaluator.core.messages import Message
from evaluator.core.rows import Row
from evaluator.core.wording import shown
from evaluator.scoring.fields import as_text, empty_target, field
from evaluator.sweep.scorers import Likelihood
from evaluator.trial.protocols import Names, Pins, Scorer, Steps, Transcript, Trial
from evaluator.trial.score import Score, ScoringError, Status


class LikelihoodScorer(Scorer):
    """Of options that tie, the first is chosen, as in lm-eval."""

    settings: Likelihood
    options_of: Mapping[str, Callable[[Row, Names], list[str]]]
    """By prompt: what a row chooses among. The task fills it in."""

    def __init__(self, name: str, settings: Likelihood, pins: Pins) -> None:
        super().__init__(name, settings, pins)
        self._target, self.has_classes = field(settings.target), not settings.greedy

    def target(self, row: Row, names: Names) -> str:
        options = next(iter(self.options_of.values()))(row, names)
        return options[self._position(options, row, names)]

    def forecast(self, row: Row, names: Names) -> list[list[Message]]:
        for options in (each(row, names) for each in self.options_of.values()):
            if len(options) < 2 and not self.settings.greedy:
                raise InputError(
                    f'has only "{shown(options[0])}" to choose. Give the prompt a list of '
                    'continuations, or split a column: {{ options.split(";") }}. To ask whether '
                    "the model would write that one itself, set `greedy: true`."
                )
            self._position(options, row, names)
        return [[]]

    def score(self, trial: Trial, reply: Reply, transcript: Transcript) -> Steps[Score]:
        yield from ()
        options = self.options_of[trial.labels["prompt"]](trial.row, trial.names)
        right = self._position(options, trial.row, trial.names)
        if self.settings.greedy:
            greedy = [each["greedy"] for each in transcript.messages() if "greedy" in each][right]
            if greedy is None:
                raise ScoringError("the server does not say which token was the likeliest")
            return Score(Status.SCORED, float(greedy), target=options[right])
        values = reply.value
        if self.settings.normalize:
            values = [value / (len(text) or 1) for value, text in zip(values, options, strict=True)]
        chosen = options[values.index(max(values))]
        return Score(Status.SCORED, float(chosen == options[right]), chosen, target=options[right])

    def _position(self, options: list[str], row: Row, names: Names) -> int:
        """A whole number is an index. A text is a continuation, or else the digits of an index."""
        value, kind = self._target(row, names), self.settings.target_is
        value = int(value) if isinstance(value, float) and value.is_integer() else value
        text = (str(value) if isinstance(value, bool) else as_text(value, "target")).strip()
        if not text:
            raise empty_target()
        stripped = [each.strip() for each in options]
        by_text = stripped.index(text) if text in stripped and kind != "index" else None
        is_index = text.isdecimal() and len(text) < 10 and int(text) < len(options)
        by_index = int(text) if is_index and kind != "text" else None
        if by_index is not None and (by_text in (None, by_index) or isinstance(value, int)):
            return by_index
        if by_text is not None and by_index is not None:
            raise InputError(
                f'has the target "{text}", which is both a continuation and the index of another. '
                "Say which with `target_is: text` or `target_is: index`."
            )
        if by_text is None:
            raise InputError(
                f'has the target "{shown(text)}", which is neither an index from 0 to '
                f"{len(options) - 1} nor one of: {listing(map(shown, options))}. For a letter, "
                'write {{ "ABCD".index(COLUMN) }}; if the first is 1, {{ COLUMN | int - 1 }}.'
            )
        return by_text
