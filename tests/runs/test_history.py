"""A folder keeps each version of its sweep, and each reads as it did at the time."""

import itertools
import json
import os
import re
import shutil
import threading
from pathlib import Path

import pytest

import evaluator
from evaluator import InputError, api
from evaluator.cli import build_app
from evaluator.fake import Fault
from evaluator.report.compare.flips import find_flips
from evaluator.report.compare.sides import open_sides
from evaluator.report.history.edit import edit_line
from evaluator.results.table import Table
from evaluator.store import history as kept_versions
from evaluator.terminal.status import read_status, status_json, status_text
from tests.lab import number_in, right_answer, wait_until
from tests.test_media import picture

EDITED = {"prompts": {"plain": "Repeat {{ n }}"}}
RELEASE = Path(__file__).parents[1] / "release" / "0.1"


def better_once_edited(request):
    """Wrong on 0 to 7 at first, and then only on 19."""
    wrong = (19,) if "Repeat" in request.prompt else range(8)
    return "no" if number_in(request) in wrong else right_answer(request)


@pytest.fixture
def edited(lab):
    lab.script = better_once_edited
    lab.sweep(20)
    lab.run()
    lab.sweep(task=EDITED)
    lab.run()
    return lab


def changes(lab):
    return [each["changes"] for each in evaluator.history(lab.out).versions]


def all_that_is_read(address):
    run = evaluator.load(address)
    report, status = run.report(), status_json(*read_status(Path(address)))
    return report.to_json(), report.to_text(), list(run.rows()), status


def files(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_three_edits_and_a_kill_leave_each_version_as_it_reported(lab):
    priced, then = {"prices": {"lab/m": {"input": 1, "output": 2}}}, []
    lab.script = lambda r: Fault(400) if number_in(r) == 2 else right_answer(r)
    lab.sweep(8, **priced)
    lab.run()
    then.append(all_that_is_read(lab.out))

    release, calls = threading.Event(), itertools.count()

    def holding(request):
        if next(calls) >= 4:
            release.wait(60)
        return right_answer(request)

    lab.script = holding
    lab.sweep(task=EDITED, **priced)
    process = lab.start("run", "sweep.yaml")
    wait_until(lambda: len(lab.log()) == 12)
    process.kill()
    process.wait()
    release.set()
    then.append(all_that_is_read(lab.out))

    # This one fills in the rows that the first two lack.
    both = {"prompts": {"plain": "Say {{ n }}", "other": "Repeat {{ n }}"}}
    lab.sweep(10, task=both, **priced)
    assert lab.run(retry_failed=True).complete
    then.append(all_that_is_read(lab.out))
    lab.sweep(task={"scorers": {"own": {"type": "contains", "target": "3"}}})
    lab.run()
    then.append(all_that_is_read(lab.out))

    assert [report["results"][0]["items"] for report, *_ in then] == [7, 4, 10, 10]
    assert [all_that_is_read(f"{lab.out}@{n}") for n in (1, 2, 3, 4)] == then
    shutil.rmtree(lab.out / "checkpoint")
    moved = lab.out.rename(lab.folder / "moved")
    assert [all_that_is_read(f"{moved}@{n}") for n in (1, 2, 3, 4)] == then
    listed = evaluator.history(moved).versions
    assert [each["complete"] for each in listed] == [False, False, True, True]
    for version, (report, *_) in zip(listed, then, strict=True):
        for ours, theirs in zip(version["results"], report["results"], strict=True):
            assert all(ours[name] == theirs[name] for name in ours.keys() & theirs.keys())
    said = status_text(Path(f"{moved}@2"), *read_status(Path(f"{moved}@2")))
    assert "earlier version, which ended without warning." in " ".join(said.split())


@pytest.mark.parametrize("writes", range(4))
def test_a_start_that_dies_while_keeping_a_version_leaves_a_sound_history(lab, monkeypatch, writes):
    lab.sweep(3)
    lab.run()
    then, left = all_that_is_read(lab.out), iter(range(writes))
    lab.sweep(task=EDITED)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        storing = kept_versions.storing

        def dying(path):
            if next(left, None) is None:
                raise SystemExit
            return storing(path)

        patch.setattr(kept_versions, "storing", dying)
        patch.setattr("evaluator.store.folder.storing", dying)
        lab.run()
    assert changes(lab) == [[]]
    assert lab.run().version == 2
    assert all_that_is_read(f"{lab.out}@1") == then


def test_a_start_that_changes_no_result_adds_no_version(lab):
    lab.sweep(3, params={"max_tokens": 5}, prices={"lab/m": {"input": 1, "output": 1}})
    lab.run(budget_usd=0)
    lab.run(budget_usd=5)
    (lab.folder / "rows.jsonl").rename(lab.folder / "renamed.jsonl")
    fields = {"params": {"max_tokens": 5}, "prices": {"lab/m": {"input": 1, "output": 1}}}
    lab.sweep(task={"data": "renamed.jsonl"}, lab={"concurrency": 2}, repeats=1, **fields)
    assert lab.run(retry_failed=True).version == 1
    assert not (lab.out / "history").exists()


def test_each_kind_of_change_is_named(lab):
    code = lab.folder / "own.py"
    own = {"scorers": {"accuracy": {"type": "python", "function": "own.py:score"}}}
    code.write_text("def score(row, reply):\n    return 1\n")
    lab.sweep(2)
    lab.run()
    lab.run(revision="b", limit=1)
    lab.sweep(3, models=["lab/m", "lab/n"], params={"temperature": 0.5})
    lab.run()
    lab.sweep(task=own | EDITED)
    lab.run()
    code.write_text("def score(row, reply):\n    return 0\n")
    lab.run()
    assert list(map(set, changes(lab))) == [
        set(),
        {'revision from none to "b"', "limit from none to 1"},
        {
            *('model "lab/n" added', 'revision from "b" to none'),
            *("temperature from none to 0.5", "limit from 1 to none", "data changed"),
        },
        {
            *('model "lab/n" removed', "temperature from 0.5 to none"),
            *('prompt "plain" edited', 'scorer "accuracy" edited'),
        },
        {'scorer "accuracy": code changed'},
    ]
    scores = [v["results"][0]["estimate"] for v in evaluator.history(lab.out).versions]
    assert scores[3:] == [1, 0]


def test_a_new_picture_is_a_version_and_a_touched_one_is_not(lab):
    image = lab.folder / "a.png"
    content = [{"image": "{{ file }}"}, {"text": "Say {{ n }}"}]
    prompts = {"see": {"messages": [{"role": "user", "content": content}]}}
    lab.sweep([{"n": 1, "file": "a.png"}], task={"prompts": prompts})
    image.write_bytes(picture(1))
    rows = list(lab.run().rows())
    os.utime(image, (1, 1))
    lab.run()
    image.write_bytes(picture(2))
    lab.run()
    assert changes(lab) == [[], ["media changed"]]
    shutil.rmtree(lab.out / "checkpoint")
    assert list(evaluator.load(f"{lab.out}@1").rows()) == rows


def test_a_folder_of_release_0_1_is_version_1(lab, monkeypatch):
    shutil.copytree(RELEASE, lab.folder, dirs_exist_ok=True)
    monkeypatch.setenv("LAB_URL", lab.fake.url())
    then = all_that_is_read("run")
    assert evaluator.load("run@1").version == 1
    shutil.copytree("run", "resumed")
    assert evaluator.run("sweep.yaml", out="resumed", same_endpoint=True).version == 1
    assert evaluator.run("sweep.yaml", out="run", same_endpoint=True, repeats=1).version == 2
    assert all_that_is_read("run@previous") == then


def test_a_version_is_read_wherever_a_folder_is_and_nothing_is_written(edited, monkeypatch):
    before, old = files(edited.out), f"{edited.out}@previous"
    monkeypatch.setattr(Table, "fill", None)  # both versions' scores are still cached
    [found] = evaluator.compare(edited.out, f"{old}:model=lab/m").comparisons
    assert (found["wins"], found["losses"]) == (8, 1)
    assert evaluator.compare(edited.out, evaluator.load(old)).comparisons == [found]
    assert evaluator.gate(edited.out, old, margin=0.01).outcome == "worse"
    assert evaluator.load(old).export("old.csv", wrong=True) == 8
    assert "Say 3" in evaluator.load(f"{edited.out}/@1").report().to_html()
    evaluator.draw_labels(old, "sheet.csv")
    assert "Repeat" not in Path("sheet.csv").read_text()
    assert len(evaluator.history(old).versions) == 2
    assert files(edited.out) == before
    with pytest.raises(InputError, match="among the files of the run"):
        evaluator.load(old).report().save(edited.out / "history" / "1" / "run.json")


def test_an_opened_version_stays_that_version(lab):
    lab.sweep(2)
    latest = lab.run()
    first = evaluator.load(f"{lab.out}@1")
    lab.run(repeats=2)
    for run in (first, latest):
        run.refresh()
    assert [(run.version, len(list(run.rows()))) for run in (first, latest)] == [(1, 2), (2, 4)]


def test_a_real_folder_with_an_at_sign_wins(edited, caplog):
    edited.sweep(3)
    edited.run(out=f"{edited.out}@1")
    assert "will be a new folder" in caplog.text
    edited.run(out=f"{edited.out}@1", limit=1)
    names = ["@1", "@1@1", "@previous"]
    assert [len(list(evaluator.load(f"{edited.out}{n}").rows())) for n in names] == [1, 3, 20]
    assert evaluator.history(edited.out).versions[0]["results"][0]["items"] == 20


@pytest.mark.parametrize("name", ["0", "3", "-1", "last"])
def test_an_unknown_version_is_refused_with_those_there_are(edited, name):
    with pytest.raises(InputError, match=f'no version "{name}": it has versions 1 to 2'):
        evaluator.load(f"{edited.out}@{name}")


def test_a_damaged_version_is_named_and_hides_no_other(edited, caplog):
    (edited.out / "log" / "000001.jsonl").write_bytes(b"")
    assert not evaluator.load(f"{edited.out}@1").complete
    assert "000001.jsonl was changed or deleted" in caplog.text
    (edited.out / "history" / "1" / "run.json").write_text("{")
    edited.run(limit=3)
    first, *others = evaluator.history(edited.out).versions
    assert "missing or damaged" in first["problem"]
    assert [each["results"][0]["items"] for each in others] == [20, 3]


def test_a_trial_points_to_the_full_result(edited, caplog):
    edited.run(limit=2)
    edited.run(limit=5).report()
    assert f"{edited.out}@2 has more of the items" in caplog.text
    assert evaluator.load(f"{edited.out}@2").report().results[0]["items"] == 20
    assert edit_line(edited.out).endswith(
        "(limit from 2 to 5): no score changed, on 2 items in both."
    )


def test_a_run_ends_with_what_the_edit_changed(lab):
    lab.script = better_once_edited
    lab.sweep(20)
    lab.run()
    lab.sweep(task=EDITED)
    last = lab.command("run", "sweep.yaml").stderr.splitlines()[-1]
    assert re.fullmatch(
        r'Against runs/sweep@1 \(prompt "plain" edited\): accuracy went from 60.0% to 95.0%, '
        r"better \(\+35.0 points, [\d.]+ to [\d.]+, p = 0.0\d+, 20 pairs\)\.",
        last,
    )
    run = lab.run()
    assert api.edit_line(run, since=evaluator.history(run).versions[1]["started"] + 1) is None
    lab.sweep([{"n": 50}])
    assert "no paired test, since" in edit_line(lab.run().path)


def test_the_line_names_the_cell_that_changed_most_clearly(lab):
    lab.script = lambda r: better_once_edited(r) if r.model == "n" else right_answer(r)
    lab.sweep(20, models=["lab/m", "lab/n"])
    lab.run()
    lab.sweep(task=EDITED, models=["lab/m", "lab/n"])
    assert re.search("accuracy of lab/n went .* of 2 comparisons", edit_line(lab.run().path))


def test_flips_are_found_and_shown_with_both_replies(edited, capsys):
    old = f"{edited.out}@1"
    [flips] = find_flips(*open_sides(edited.out, old))
    task = flips.a.measure.task
    assert [task.item(rank).row["n"] for rank in flips.a_ranks] == [*range(8), 19]
    assert (flips.a_scores - flips.b_scores).tolist() == [1] * 8 + [-1]
    evaluator.load(edited.out).show(against=old, limit=2)
    said = capsys.readouterr().err
    assert "9 flips" in said and "8 better and 1 worse. See 7 more" in said
    shown = edited.command("show", "runs/sweep", "--against", "runs/sweep@previous", "--wrong")
    texts = r"Say 19\s+runs/sweep@previous: .*reply +19.*Repeat 19\s+runs/sweep: .*reply +no"
    assert re.search(texts, shown.stdout, re.DOTALL)
    assert "1 flip against" in shown.stderr


def test_nightly_revisions_are_listed_and_drawn(lab, capsys):
    lab.sweep(4)
    for night in ("mon", "tue", "$we_d$"):
        lab.run(revision=night)
    build_app()(["history", str(lab.out), "--format", "json"], standalone_mode=False)
    listed = json.loads(capsys.readouterr().out)
    assert [each["results"][0]["revision"] for each in listed["versions"]] == [
        "mon",
        "tue",
        "$we_d$",
    ]
    found = evaluator.history(lab.out)
    assert re.search(r"2 +lab/m @ tue +100.0% +[\d.]+ to 100.0 +4", str(found))
    assert "3: $we_d$" in found.save("nightly.svg").read_text()
    with pytest.raises(InputError, match="suffix"):
        found.save("nightly.doc")
