import pytest

_WAITS = (
    "client.MAX_BACKOFF",
    "poller.FIRST_PAUSE",
    "poller.LONGEST_PAUSE",
    "poller.LISTING_DELAY",
    "runner._POLL_SECONDS",
)


@pytest.fixture(autouse=True)
def short_batch_waits(monkeypatch):
    for name in _WAITS:
        monkeypatch.setattr(f"evaluator.engine.batch.{name}", 0.005)
