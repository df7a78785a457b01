"""What a solver and a scorer are. Each is a generator that yields requests and is sent responses.

They do no I/O and run none of the user's code, so replaying one over a log is safe and repeatable.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

from evaluator.core.calls import Outcome, Reply, assistant_turn
from evaluator.core.messages import Message, ToolCall, last_user_text, public_form
from evaluator.core.request import Callee, ModelConfig, Request
from evaluator.core.rows import Row
from evaluator.core.schema import Section
from evaluator.core.templates import Template
from evaluator.store.lines import Line
from evaluator.sweep.scorers import ScorerBase
from evaluator.trial.score import Score

T = TypeVar("T")
Names: TypeAlias = Mapping[str, Any]  # what templates see beside the row's columns


class Response(NamedTuple):
    """What the log holds for a request."""

    outcome: Outcome
    line: Line
    line_id: int
    is_new: bool  # it arrived during this start


# It may also yield a list of generators, which run side by side, and is then sent their results.
Steps: TypeAlias = Generator["Request | list[Steps[Any]]", Any, T]


class Trial(NamedTuple):
    """One item, asked once in one cell. Reports call it a row."""

    row: Row
    names: Names
    labels: dict[str, Any]  # its task, item, model, prompt, grid point, vars and repeat
    configs: Sequence[ModelConfig]  # one for each of the solver's calls
    first_key: int  # worked out with the task, so that a stored reply needs no rendering


class Transcript(NamedTuple):
    """What a solver has produced."""

    outcome: Outcome
    key: int  # of the request that the outcome belongs to
    messages: Callable[[], list[Message]]  # of that request
    line: Line  # empty if the outcome is not from the log
    tool_calls: Sequence[ToolCall] = ()  # of all its turns
    counts: Sequence[int] = ()  # one for each of its solver's `counts`

    def conversation(self) -> list[dict[str, Any]]:
        """All messages, with the reply as the last, as users' scorers and exports get them."""
        messages = list(self.messages())
        if isinstance(self.outcome, Reply):
            messages.append(assistant_turn(self.outcome))
        return [public_form(message) for message in messages]

    def question(self) -> str:
        """The last user message."""
        return last_user_text(self.messages())


class PinnedTool(Section):
    """A Python tool as it was declared when the run began, so that a reader needs no user code."""

    name: str
    description: str
    parameters: dict[str, Any]
    takes_row: bool
    code_hash: str


class Pins(NamedTuple):
    """The versions that a run folder has recorded, which are part of keys."""

    weights: Mapping[str, str]  # of each local model
    code_hashes: Mapping[str, str]  # of each Python scorer, by its name
    arguments: Mapping[str, Mapping[str, str]] = {}  # what a Python scorer's further ones are


class Solver(ABC):
    """Produces a trial's reply. One solver serves all the cells that share a prompt."""

    calls: int = 1
    """How many model calls a trial makes, at the least."""
    templates: Sequence[Template] = ()
    callees: Sequence[Callee] = ()
    """What it calls beside the cell's model, such as tools."""
    spare_calls: int = 0
    """How many more model calls it may make."""
    counts: Sequence[str] = ()
    """The names of what it counts in each trial, for the report."""
    row_fields: Sequence[str] = ()
    """Which of `transcript`, `tool_calls`, `output` and `likelihoods` its exported rows have."""

    @property
    def has_first_key(self) -> bool:
        """Whether its first request has the key `trial.first_key`, and so needs no replay."""
        return self.calls > 0

    @property
    def has_follow_ups(self) -> bool:
        """Whether it may make any other request."""
        return self.calls > self.has_first_key or bool(self.callees)

    def configs(self, model: ModelConfig) -> list[ModelConfig]:
        """The model's parameters for each call. A schema is for the answer, so for the last."""
        return [model.without("json_schema")] * (self.calls - 1) + [model]

    @abstractmethod
    def forecast(self, row: Row, names: Names) -> list[list[Message]]:
        """The messages of each call, with `STAND_IN` for replies. Raises for a bad row."""

    def spare_forecast(self, row: Row, names: Names) -> list[list[Message]]:
        """The messages of each spare call, as in `forecast`."""
        return []

    @abstractmethod
    def solve(self, trial: Trial) -> Steps[Transcript]:
        """Make the calls."""


class Scorer(ABC):
    """Gives a reply its score."""

    range: tuple[float, float] | None = (0, 1)
    binary: bool | None = True
    """Whether its only scores are 0 and 1. None if only the scores can tell."""
    callees: Sequence[Callee] = ()
    """The models and functions that it asks."""
    templates: Sequence[Template] = ()
    verdicts: dict[str, float] | None = None
    """The labels that it chooses among, each with its score."""
    has_classes = False
    """Whether its answers and targets are options, of which a confusion table can be made."""

    def __init__(self, name: str, settings: ScorerBase, pins: Pins) -> None:
        self.name, self.settings = name, settings
        self.range = getattr(settings, "range", self.range)

    @property
    def asks_models(self) -> bool:
        return any(callee.is_model for callee in self.callees)

    def target(self, row: Row, names: Names) -> str | None:
        """The right answer as people are shown it, if there is one."""
        return None

    def forecast(self, row: Row, names: Names) -> list[list[Message]]:
        """The messages of each call to each callee, as for a solver. Raises for a bad row.

        By default it checks the target, and gives one call without messages, as a function takes.
        """
        self.target(row, names)
        return [[]]

    @abstractmethod
    def score(self, trial: Trial, reply: Reply, transcript: Transcript) -> Steps[Score]: ...

    def evidence(self, trial: Trial, reply: str, has_prompt: bool) -> Iterator[tuple[str, Any]]:
        """The columns that a person needs to label a reply as this scorer would."""
        target = self.target(trial.row, trial.names)
        if target is None or not has_prompt:
            yield from ((f"data.{name}", value) for name, value in trial.row.items())
        if target is not None:
            yield "target", target
        yield "reply", reply
