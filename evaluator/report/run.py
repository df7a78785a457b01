"""A run folder, opened for reading. Nothing here calls a provider or runs the user's code."""

from os import PathLike
from pathlib import Path

from evaluator.planning.completion import Completion, completion
from evaluator.planning.plan import open_plan


class Run:
    """The sweep as it was last run, with the replies that its folder held when it was opened."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self._plan = open_plan(self.path)

    @property
    def complete(self) -> bool:
        """Whether every wanted row has a score: none is pending and none has failed."""
        return completion(self._plan) is Completion.COMPLETE

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"
