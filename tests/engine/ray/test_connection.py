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


def test_only_loopback_addresses_are_kept_on_the_drivers_node():
    pytest.importorskip("ray")
    from evaluator.engine.ray.dispatch import names_this_machine

    here = ["localhost:1", "127.0.0.2", "[::1]:8", "0.0.0.0:8000", "gpu.localhost"]
    hosts = [*here, "10.0.0.1", "localhost.example"]
    assert [host for host in hosts if names_this_machine(f"http://{host}/v1")] == here
