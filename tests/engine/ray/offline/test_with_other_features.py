"""Ray together with agents, applications, batches, a budget, early stopping, reuse and lm-eval."""

from importlib.util import find_spec

import pytest

import evaluator
from evaluator.engine.ray.connection import connected
from evaluator.report.history.edit import edit_line
from evaluator.usercode.lm_eval import built
from tests.drawn.sweeps import Draw, Script, Task, sweep_of
from tests.tasks.offline.test_lm_eval_runs import own, totals  # noqa: F401
from tests.test_features_together import findings

pytestmark = pytest.mark.real


@pytest.fixture(scope="module", autouse=True)
def one_ray(ray_folder):
    """Runs join this Ray, since starting one takes longer than all of them."""
    with connected("local"):
        yield


def test_a_sweep_of_many_features_gives_the_same_on_ray(lab):
    tasks = Task(("image",), ("judge", "python"), agent=True), Task(("turns",), ("python",))
    drawn = Draw(tasks=tasks, models=("lab/good", "function", "service"), rows=20, early_stop=True)
    lab.script = Script(drawn)
    sweep, options = sweep_of(drawn, lab.fake), {"batch": True, "progress": False}
    # One model has no batches, so Ray's workers call it.
    sweep["providers"]["live"] = sweep["providers"]["lab"] | {"batch": False}
    sweep["models"].append({"model": "live/poor", "name": "lab/poor"})
    sweep["prices"]["live/poor"] = sweep["prices"].pop("lab/poor")
    evaluator.run(sweep, out="here", **options)
    evaluator.run(sweep, out="part", limit=3, **options)
    lab.fake.batches.created.clear()
    run = evaluator.run(sweep, ray="local", out="ray", reuse="part", budget_usd=9, **options)
    assert run.complete
    assert findings("ray") == findings("here")
    assert lab.fake.batches.created


@pytest.mark.skipif(not find_spec("lm_eval"), reason="lm-eval is not installed")
def test_lm_eval_tasks_with_ray_a_limit_reuse_history_and_the_gate(lab, own, monkeypatch):  # noqa: F811
    from evaluator.engine.ray.functions import RayFunctionBackend

    monkeypatch.setattr(RayFunctionBackend, "_to_workers", None)  # nodes lack lm-eval's files
    own({"lm_eval": "both"})
    (lab.folder / "own" / "both.yaml").write_text("group: both\ntask: [pick, translate]")
    theirs = lab.run(out="alice", ray="local", limit=4)
    assert theirs.complete
    assert len(list(theirs.rows())) == 8

    # The tasks stay the same, and lm-eval takes seconds to build them.
    monkeypatch.setattr(built, "_run_builder", lambda order: None)
    run = lab.run(reuse=["alice"])
    assert sum("reused_from" in row for row in run.rows()) == 8
    assert lab.new_calls(limit=4) == 0
    assert totals(evaluator.load(lab.out)) == totals(theirs)
    assert "no score changed, on 8 items" in edit_line(lab.out)
    with pytest.raises(evaluator.InputError, match="share stored replies"):
        evaluator.gate("alice", lab.out)

    lab.run(revision="2")
    gate = evaluator.gate(f"{lab.out}@1", lab.out, margin=0.5)
    assert [each["difference"] for each in gate.comparisons] == [0] * 4
    assert gate
    changes = [each["changes"] for each in evaluator.history(lab.out).versions]
    assert changes[:2] == [[], ["limit from none to 4"]]
