"""What a run folder does when its files are lost, damaged, or still being written."""

import json
from pathlib import Path

import pytest

import evaluator
from evaluator import InputError
from evaluator.fake import Answer, Fault
from evaluator.runs.task import TrialRef
from evaluator.sweep.model_settings import Model
from tests.lab import number_in, right_answer


def length(row, reply):
    return len(reply)


def without_fields(log, *names):
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    kept = [{name: each for name, each in line.items() if name not in names} for line in lines]
    log.write_text("".join(json.dumps(line) + "\n" for line in kept))


@pytest.mark.parametrize("scored_by_first_release", [False, True])
def test_a_reply_that_comes_back_different_is_scored_again(lab, scored_by_first_release):
    scorer = {"type": "python", "function": f"{__name__}:length"}
    lab.sweep(1, task={"scorers": {"length": scorer}})
    lab.run()
    if scored_by_first_release:
        without_fields(lab.out / "scores/000001.jsonl", "reply_hash", "value")
    log = lab.out / "log/000001.jsonl"
    log.write_bytes(log.read_bytes()[:-20])
    lab.script = lambda request: "longer"
    for _ in range(2):
        [row] = lab.run().rows()
        assert (row["reply"], row["scores"]["length"]["value"]) == ("longer", 6)
    assert len(list(lab.out.glob("scores/*"))) == 2


def test_a_line_names_its_grid_point_and_vars(lab):
    task = {"vars": {"verb": ["Say", "Sing"]}, "prompts": {"plain": "{{ verb }} {{ n }}"}}
    lab.sweep(1, task=task, grid={"temperature": [0, 1]})
    lab.run()
    found = {(line["params"]["temperature"], line["vars"]["verb"]) for line in lab.log()}
    assert found == {(0, "Say"), (1, "Say"), (0, "Sing"), (1, "Sing")}


def test_a_remote_address_is_refused_with_how_to_copy_a_folder(lab):
    lab.sweep(1)
    report = lab.run().report()
    for address in ("s3://bucket/evals", "gs://bucket", "https://host.test/runs"):
        with pytest.raises(InputError, match=r"remote address.*sync"):
            lab.run(out=address)
        with pytest.raises(InputError, match="remote address"):
            report.save(f"{address}/report.md")
    assert not list(Path().glob("*:"))


def test_model_versions_outlast_the_status_file(lab, caplog):
    lab.script = lambda request: Answer(right_answer(request), version="may")
    lab.sweep(2)
    lab.run()
    (lab.out / "status.json").unlink()
    assert evaluator.load(lab.out).report().run["versions"] == {"lab/m": ["may"]}
    lab.script = lambda request: Answer(right_answer(request), version="june")
    lab.sweep(3)
    assert lab.run().report().run["versions"] == {"lab/m": ["may", "june"]}
    assert 'earlier as "may"' in caplog.text


@pytest.mark.parametrize("damage", [(b'"n":1', b'"n":7'), (b'"row"', b"\0\0\0\0\0")])
def test_items_damaged_at_equal_size_are_refused_by_a_reader_and_repaired_by_a_run(lab, damage):
    lab.sweep(3)
    lab.run()
    [items] = lab.out.glob("items/*")
    items.write_bytes(items.read_bytes().replace(*damage))
    with pytest.raises(InputError, match=r"is missing or damaged\. Run the sweep again"):
        evaluator.load(lab.out)
    assert lab.new_calls() == 0
    assert [row["data"]["n"] for row in evaluator.load(lab.out).rows()] == [0, 1, 2]


def test_a_stricter_rule_does_not_close_a_stored_run(lab, monkeypatch):
    def refuse(self):
        raise ValueError("no model will do")

    lab.sweep(2)
    lab.run()
    monkeypatch.setattr(Model, "check", refuse)
    assert evaluator.load(lab.out).complete
    with pytest.raises(InputError, match="no model will do"):
        lab.run()


def test_a_new_renderer_does_not_pair_its_prompts_with_old_replies(lab, monkeypatch):
    lab.sweep(2)
    lab.run()
    monkeypatch.setattr("evaluator.runs.task.RENDERER_VERSION", "next")
    monkeypatch.setattr("evaluator.core.templates.Template.render", lambda _, row, __: f"{row}")
    assert lab.new_calls() == 2


@pytest.fixture
def replayed(monkeypatch):
    """The trials that have been replayed, by their item's number."""
    seen, replay = [], TrialRef.replay

    def noting(trial, *arguments):
        seen.append(trial.task.item(trial.rank).row["n"])
        return replay(trial, *arguments)

    monkeypatch.setattr(TrialRef, "replay", noting)
    return seen


def test_a_refresh_scores_only_the_rows_that_have_changed(lab, replayed):
    lab.sweep(20, lab={"concurrency": 1})
    lab.run()
    log = lab.out / "log/000001.jsonl"
    lines = log.read_bytes().splitlines(keepends=True)
    log.write_bytes(b"".join(lines[:10]) + lines[10][:30])  # as a writer may leave it for a moment
    run = evaluator.load(lab.out)
    before = run.report()

    log.write_bytes(b"".join(lines[:13]))
    (lab.out / "log/000002.jsonl").write_bytes(b"".join(lines[13:15]))
    replayed.clear()
    run.refresh()

    assert run.report().results[0]["counts"]["scored"] == 15
    assert sorted(replayed) == sorted(int(json.loads(line)["reply"]) for line in lines[10:15])
    assert before.to_json()["results"][0]["counts"]["scored"] == 10
    assert run.report().to_json() == evaluator.load(lab.out).report().to_json()


def test_a_refresh_follows_a_changed_sweep_and_a_retried_failure(lab):
    lab.script = lambda request: Fault(500) if number_in(request) == 1 else right_answer(request)
    lab.sweep(3, lab={"max_retries": 0})
    run = lab.run()
    assert run.report().tasks[0]["scorers"][0]["failures"]
    lab.script = right_answer
    for rows in (3, 5):
        lab.sweep(rows)
        lab.run()
        run.refresh()
        assert run.report().results[0]["counts"]["scored"] == rows
        assert not run.report().tasks[0]["scorers"][0]["failures"]


def test_a_new_task_does_not_score_the_others_again(lab, replayed):
    first = {"name": "a", "data": [{"n": 1}], "prompts": {"plain": "Say {{ n }}"}}
    lab.sweep(tasks=[first])
    lab.run()
    replayed.clear()
    lab.sweep(tasks=[first, first | {"name": "b", "data": [{"n": 2}]}])
    assert lab.run().complete
    assert set(replayed) == {2}


def test_a_reader_uses_the_scores_that_the_run_has_cached(lab, replayed):
    scorers = {
        "judged": {"type": "judge", "model": "lab/j", "prompt": "1 {{ reply }}", "scale": [0, 1]},
        "own": {"type": "python", "function": f"{__name__}:length", "range": [0, 9]},
        "rule": {"type": "number", "target": "{{ n }}", "extract": {"regex": "."}},
    }
    lab.sweep(2, task={"scorers": scorers})
    lab.run()
    replayed.clear()
    evaluator.load(lab.out).report()
    assert not replayed
