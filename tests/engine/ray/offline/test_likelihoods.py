import pytest

from tests.solvers.test_base_models import ranking

pytestmark = pytest.mark.real


def test_workers_make_every_step_of_a_likelihood(lab, monkeypatch):
    from evaluator.engine.backends.http import HttpSender

    monkeypatch.setattr(HttpSender, "send", None)  # the driver's alone
    lab.fake.echo = "llama.cpp"
    ranking(lab, 3)
    assert [row["likelihoods"] for row in lab.run(ray="local").rows()] == [[-3, -4]] * 3
