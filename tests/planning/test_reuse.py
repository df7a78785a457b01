"""Replies of other runs are taken before any is paid for."""

import json
import shutil
import time
from pathlib import Path

import pytest

import evaluator
from evaluator import InputError
from evaluator.fake import Fault
from evaluator.store.folder import RunFolder
from evaluator.terminal.status import read_status
from tests.engine.batch import helpers as batches
from tests.lab import number_in, right_answer
from tests.solvers.test_agent import doubling

PRICED = {"params": {"max_tokens": 5}, "prices": {"lab/m": {"input": 1000, "output": 2000}}}
JUDGE = {
    "type": "judge",
    "model": "lab/j",
    "prompt": "Good? {{ reply }}",
    "labels": {"yes": 1, "no": 0},
}
RELEASE = Path(__file__).parents[1] / "release" / "0.1"


def judged(request):
    return '{"verdict": "yes"}' if request.model == "j" else right_answer(request)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def rows(run):
    return [{k: v for k, v in row.items() if k != "reused_from"} for row in run.rows()]


def in_python(lab, out, sweep=None, reuse=(), **task):
    """Run the sweep file with callables put in."""
    written = json.loads((lab.folder / "sweep.yaml").read_text()) | (sweep or {})
    written["tasks"][0] |= task
    return evaluator.run(written, out=out, progress=False, reuse=reuse)


def test_hits_are_copied_marked_and_free_and_the_folder_stands_alone(lab):
    lab.sweep(6, **PRICED)
    theirs = lab.run(out="alice", limit=4).report().run
    before = contents("alice")
    plan = evaluator.plan("sweep.yaml", reuse=["alice"])
    assert (plan.calls, plan.reused, plan.stored) == (2, 4, 0)
    assert "2 new, 4 reused, 0 stored" in str(plan)
    assert not lab.out.parent.exists()

    said = lab.command("run", "sweep.yaml", "--reuse", "alice")
    assert "2 new replies, 4 reused, 0 stored" in said.stderr
    assert "Reused from other runs: 4 replies, which cost $" in " ".join(said.stdout.split())
    assert contents("alice") == before
    marks = [line["reused"]["from"] for line in lab.log() if "reused" in line]
    assert marks == ["alice"] * 4
    shutil.rmtree("alice")
    for _ in ("with the checkpoint", "without"):
        report = evaluator.load(lab.out).report()
        assert report.run["reused"] == {"replies": 4, "cost_usd": theirs["cost_usd"]}
        assert report.run["cost_usd"] == pytest.approx(theirs["cost_usd"] / 2)
        assert report.results[0]["cost_usd"] == pytest.approx(theirs["cost_usd"] * 1.5)
        shutil.rmtree(lab.out / "checkpoint", ignore_errors=True)
    assert lab.new_calls() == 0
    assert read_status(lab.out)[1].spent_usd == pytest.approx(theirs["cost_usd"] / 2)


def test_every_stage_is_served_with_no_key_and_no_budget(lab, monkeypatch):
    lab.script = judged
    task = {"prompts": {"two": {"steps": ["Say {{ n }}", "Again {{ reply }}"]}}}
    task["scorers"] = {"good": JUDGE}
    prices = PRICED["prices"] | {"lab/j": {"input": 1, "output": 1}}
    lab.sweep(3, task=task, lab={"api_key_env": "LAB_KEY"}, **PRICED | {"prices": prices})
    monkeypatch.setenv("LAB_KEY", "made-up")
    theirs = lab.run(out="alice")
    monkeypatch.delenv("LAB_KEY")
    assert evaluator.plan("sweep.yaml", reuse="alice").reused == 9
    assert lab.new_calls(reuse=[theirs], budget_usd=0) == 0
    ours = evaluator.load(lab.out)
    assert ours.complete and rows(ours) == rows(theirs)
    assert {row["reused_from"] for row in ours.rows()} == {"alice"}


def test_a_hit_that_follows_a_new_reply_is_taken_too(lab):
    lab.script = judged
    lab.sweep(3, task={"scorers": {"good": JUDGE}})
    lab.run(out="alice")
    assert lab.new_calls(reuse=["alice"], models=["lab/other"]) == 3
    assert evaluator.load(lab.out).complete
    status = read_status(lab.out)[1]
    assert (status.new, status.reused, sum(lane.left for lane in status.lanes)) == (3, 3, 0)


def test_an_agent_gets_the_tool_results_that_its_turns_followed(lab):
    def double(n: int) -> int:
        return time.time_ns()

    lab.script = doubling(3)
    lab.sweep(2)
    here, lab.providers["lab"] = lab.providers["lab"], {}
    lab.provider("lab", doubling(3))
    lab.sweep()
    in_python(lab, "elsewhere", tools=[double])
    lab.providers["lab"] = here
    lab.sweep()
    theirs = in_python(lab, "alice", tools=[double])
    calls = lab.fake.calls
    ours = in_python(lab, "bob", reuse=["elsewhere", "alice"], tools=[double])
    assert rows(ours) == rows(theirs)
    assert lab.fake.calls == calls


def test_only_what_is_lacking_goes_into_a_batch(lab):
    batches.sweep(lab, 5)
    lab.run(out="alice", limit=3)
    lab.fake.batches.held = True
    lab.run(reuse=["alice"], batch=True, wait=False)
    assert batches.sizes(lab.fake) == [2]
    lab.run(out="alice")
    assert evaluator.plan("sweep.yaml", reuse=["alice"]).reused == 0  # those are paid for


def test_failures_are_not_taken_and_a_hit_replaces_one(lab):
    lab.sweep(4)
    for out, failing in (("alice", (0, 1)), (lab.out, (1, 2))):
        lab.script = lambda r, own=failing: Fault(400) if number_in(r) in own else right_answer(r)
        lab.run(out=out)
    lab.script = right_answer
    assert lab.new_calls(out="bob", reuse=["alice"]) == 2
    assert [row["reply"] for row in lab.run(reuse=["alice"]).rows()] == ["0", None, "2", "3"]
    assert lab.new_calls(out="merged", reuse=["alice", lab.out]) == 1


def test_a_hit_needs_the_endpoint_that_made_it(lab, caplog):
    a, b = lab.fake.url(), lab.provider("second").url()

    def hits(urls, folder, **options):
        lab.sweep(lab={"base_url": urls})
        return evaluator.plan("sweep.yaml", reuse=[folder], **options).reused

    lab.sweep(5)
    lab.run(out="alice", limit=2)
    assert hits(b, "alice") == 0
    assert f"Not reused: the replies of lab/m in alice that came from {a}" in caplog.text
    assert (hits(b, "alice", same_endpoint=True), hits([b, a], "alice")) == (2, 2)
    lab.run(out="bob", reuse=["alice"], limit=2)  # with both replicas
    assert (hits(a, "bob"), hits(b, "bob")) == (2, 0)
    lab.run(out="alice", same_endpoint=True)
    lab.run(out="alice")
    assert (hits(a, "alice"), hits(b, "alice")) == (2, 3)


def test_an_application_is_reused_by_its_code_whatever_its_name(lab):
    (lab.folder / "app.py").write_text("def answer(text):\n    return text[4:]\n")
    lab.sweep(2, models=[{"name": "old", "function": "app.py:answer"}])
    lab.run(out="alice")
    lab.sweep(models=[{"name": "new", "function": "app.py:answer"}])
    assert lab.run(reuse=["alice"]).report().run["reused"]["replies"] == 2
    (lab.folder / "app.py").write_text("def answer(text):\n    return text[3:]\n")
    assert evaluator.plan("sweep.yaml", reuse=["alice"]).reused == 0


def test_a_service_is_reused_only_where_its_variables_agree(lab, monkeypatch):
    body = {"model": "m", "messages": [{"role": "user", "content": "{{ prompt }}"}]}
    http = {"url": "${APP_URL}/chat/completions", "body": body}
    http["headers"] = {"Authorization": "Bearer ${APP_TOKEN}"}
    lab.sweep(2, models=[{"name": "service", "http": http}])
    monkeypatch.setenv("APP_URL", lab.fake.url())
    monkeypatch.setenv("APP_TOKEN", "made-up-token")
    lab.run(out="alice")
    assert lab.fake.url() not in Path("alice/run.json").read_text()
    monkeypatch.delenv("APP_TOKEN")
    assert lab.run(reuse=["alice"]).complete
    monkeypatch.setenv("APP_URL", lab.provider("second").url())
    assert evaluator.plan("sweep.yaml", out="bob", reuse=["alice"]).reused == 0


def test_the_other_folder_may_be_live_and_damaged(lab):
    lab.sweep(4)
    lab.run(out="alice")
    log = Path("alice/log/000001.jsonl")
    log.write_bytes(log.read_bytes().replace(b'"reply":', b'"reply";', 1) + b'[1]\n{"key": "ab')
    with RunFolder("alice").writing():
        assert lab.new_calls(reuse=["alice"]) == 1
    shutil.rmtree("alice/checkpoint")
    assert lab.new_calls(out="bob", reuse=["alice"]) == 1
    assert not Path("alice/checkpoint").exists()


def test_a_folder_of_release_0_1_serves_a_whole_run(lab, monkeypatch):
    shutil.copytree(RELEASE, lab.folder, dirs_exist_ok=True)
    monkeypatch.setenv("LAB_URL", lab.fake.url())
    sweep = Path("sweep.yaml")  # without the built-in task, whose prompts may have changed since
    sweep.write_text(sweep.read_text().replace("- {use: twins", "# {use: twins"))
    lab.script = lambda request: Fault(400)
    options = {"reuse": ["run"], "same_endpoint": True}
    plan = evaluator.plan(sweep, **options).to_json()
    assert [each["calls"] for each in plan["models"][:2]] == [0, 4]  # which failed there
    ours, chosen = lab.run(**options, models=["lab/a"]), {"task": "words", "model": "lab/a"}
    assert lab.fake.calls == 0
    assert rows(ours) == list(evaluator.load("run").rows(**chosen))


def test_the_sweep_names_folders_from_its_own_place(lab, monkeypatch):
    lab.sweep(2, reuse=["alice", "runs/sweep"])
    with pytest.raises(InputError, match=r"sweep.yaml:\d+: reuse: There is no run in .*alice"):
        lab.run()
    assert not lab.out.exists()
    lab.sweep(reuse="alice")
    lab.run(out="alice")
    monkeypatch.chdir(lab.folder.parent)
    assert lab.new_calls() == 0
    assert "reuse" not in json.loads((lab.out / "run.json").read_text())["sweep"]


def test_an_earlier_version_does_not_gain_the_hits(lab):
    lab.sweep(4)
    lab.run(out="alice")
    then = lab.run(limit=1).report().to_json()
    assert lab.new_calls(reuse=["alice"]) == 0
    assert evaluator.load(f"{lab.out}@1").report().to_json() == then
    assert evaluator.plan("sweep.yaml", out="bob", reuse=[f"{lab.out}@1"]).reused == 1


def test_the_gate_refuses_sides_that_share_reused_replies(lab):
    lab.sweep(3)
    lab.run(out="alice")
    lab.run(out="bob", reuse=["alice"])
    lab.run(out="carol", reuse=["bob"])
    lab.run(out="own")
    for base in ("alice", "bob"):
        with pytest.raises(InputError, match="share stored replies"):
            evaluator.gate(base, "carol")
    assert evaluator.gate("own", "carol").outcome == "undecided"
