import pytest
from pydantic import TypeAdapter

from evaluator.core.calls import Reply
from evaluator.core.rows import Row
from evaluator.scoring import build_scorer
from evaluator.sweep.scorers import ScorerSettings
from evaluator.trial.protocols import Pins

SETTINGS = TypeAdapter(ScorerSettings)


@pytest.fixture(scope="session")
def scorer():
    """Builds a scorer from what a sweep file would say."""
    return lambda type, **fields: build_scorer(
        type, "name", SETTINGS.validate_python({"type": type, **fields}), Pins({}, {})
    )


@pytest.fixture(scope="session")
def grade(scorer):
    """Scores one reply."""

    def grade(type, reply, *, finish="stop", asked="", row=(), **fields):
        built = scorer(type, **fields)
        return built.apply(built.expect(Row(row), {}), Reply(reply, finish), lambda: asked)

    return grade
