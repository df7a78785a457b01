"""What is refused before Ray is started."""

import sys

import pytest

from evaluator.core.errors import InputError
from evaluator.engine.ray import connection


@pytest.fixture
def refused(lab, monkeypatch):
    monkeypatch.setattr(connection, "_initialised", lambda _: pytest.fail("Ray would have started"))
    lab.sweep(3)

    def refused(address):
        with pytest.raises(InputError) as raised:
            lab.run(ray=address)
        assert lab.fake.calls == 0
        return str(raised.value)

    return refused


def test_a_missing_extra_is_named_with_its_command(refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert 'pip install "batch-evaluator[ray] @ file:///' in refused("local")


@pytest.mark.parametrize("address", ["", "locl", "ray://127.0.0.1:1", "127.0.0.1:x", "[::1"])
def test_what_is_no_address_is_refused(refused, address):
    pytest.importorskip("ray")
    assert "takes local, auto or HOST:PORT" in refused(address)
