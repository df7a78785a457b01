import pytest

_WAITS = (
    "lane._FIRST_BACKOFF",
    "engine._SAVE_SECONDS",
    "limits.breaker._FIRST_PAUSE",
    "backends.replicas._FIRST_PAUSE",
    "backends.replicas._SHORTEST_PROBE",
    "backends.tokens._RETRY_SECONDS",
)


@pytest.fixture
def short_waits(monkeypatch):
    """Runs in this process retry, probe and save at once. limits/ tests the real waits."""
    for name in _WAITS:
        monkeypatch.setattr(f"evaluator.engine.{name}", 0.02)
