import pytest

from evaluator.engine.batch import client
from evaluator.engine.batch import poller as watch


@pytest.fixture(autouse=True)
def no_long_waits(monkeypatch):
    monkeypatch.setattr(client, "MAX_BACKOFF", 0.01)
    monkeypatch.setattr(watch, "FIRST_PAUSE", 0.02)
    monkeypatch.setattr(watch, "LONGEST_PAUSE", 0.05)
    monkeypatch.setattr(watch, "LISTING_DELAY", 0.05)
