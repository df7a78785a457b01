import json
import shutil

import pytest

from evaluator import InputError
from evaluator.report.compare.compare import compare
from evaluator.report.compare.gate import gate
from tests.lab import number_in
from tests.report.runs import invoke, marks, play, recorded, words


def test_two_cells_compare_as_in_their_report(lab):
    rows = [
        r | {"source": r["n"] // 3} for r in marks(**{"x:8b": [1, 1, 0] * 20, "y": [1, 0] * 30})
    ]
    [expected] = recorded(lab, rows, ["x:8b", "y"], task={"cluster": "source"}).report().comparisons
    [found] = compare(f"{lab.out}:model=x:8b", f"{lab.out}:model=y,prompt=plain").comparisons
    shared = expected.keys() & found.keys()
    assert {name: found[name] for name in shared} == {name: expected[name] for name in shared}
    assert {"difference", "low", "high", "p", "p_adjusted", "test", "pairs", "a", "b"} <= shared


def test_runs_pair_by_id_and_count_what_did_not_pair(lab, capsys):
    rows = marks(x=[n % 2 for n in range(50)])
    old = recorded(lab, rows[:40], "x", task={"id": "n"}, out="old")
    changed = [row | {"x": None} if row["n"] == 20 else row for row in rows[:4:-1]]
    new = recorded(lab, changed, "x", task={"id": "n"}, out="new", seed=7)
    found = compare(old, new)
    [entry] = found.comparisons
    assert (entry["pairs"], entry["pairs_lost"], entry["ties"], entry["p"]) == (34, 1, 34, 1)
    assert "5 only in A, 10 only in B and 1 without a score on both sides" in words(found)
    code, out, _ = invoke(capsys, "compare", "old", "new", "--format=json")
    assert (code, json.loads(out)) == (0, found.to_json())


def test_cells_are_matched_by_name_and_the_rest_is_named(lab):
    rows = marks(x=[1, 0], y=[1, 1], z=[0, 0])
    found = compare(recorded(lab, rows, "xyz", out="one"), recorded(lab, rows, "yx", out="two"))
    assert [(e["a"]["model"], e["b"]["model"]) for e in found.comparisons] == [
        ("x", "x"),
        ("y", "y"),
    ]
    assert found.unmatched == {"a": ["say: cell z + plain"], "b": []}


def test_wordings_and_grid_points_can_be_picked(lab):
    lab.script = lambda r: str(number_in(r)) if "One" in r.prompt and r.body["top_p"] < 1 else "no"
    prompts = {"terse/v1": "One {{ n }}", "terse/v2": "Two {{ n }}"}
    lab.sweep(5, task={"prompts": prompts}, grid={"top_p": [0.5, 1]})
    lab.run(out="run")
    by_wording = compare("run:prompt=terse/v1", "run:prompt=terse/v2").comparisons
    assert [(e["a"]["prompt"], e["difference"]) for e in by_wording] == [
        ("terse/v1", 1),
        ("terse/v1", 0),
    ]
    [pooled] = compare("run:top_p=0.5", "run:params.top_p=1").comparisons
    assert (pooled["a"]["prompt"], pooled["difference"]) == ("terse", 0.5)


def test_sides_that_cannot_be_paired_say_why(lab):
    rows = marks(w=[1] * 4, x=[1] * 4, y=[1] * 4, z=[1] * 4)
    recorded(lab, rows[:2], "wx", out="one")
    recorded(lab, rows[2:], "yz", out="two")
    for a, b, problem in [
        ("one", "two", "unclear which model goes with which"),
        ("one:model=x", "two", "no item in common"),
        ("one:model=xx", "two", 'unknown model "xx"'),
        ("one:modle=x", "two", 'Did you mean "model"'),
        ("one:x", "two", "picks nothing"),
        ("one", "three:model=x", "no run in three"),
    ]:
        with pytest.raises(InputError, match=problem):
            compare(a, b)


def test_the_gate_passes_only_on_evidence(lab, capsys):
    base = "r" * 90 + "w" * 10
    play(lab, out="run", base=base, same=base, worse="r" * 60 + "w" * 40, down="f" * 30 + base[30:])
    for model, margin, code, outcome in [
        ("same", 0.05, 0, "pass"),
        ("same", 0.01, 6, "undecided"),
        ("worse", 0.05, 5, "worse"),
        ("worse", 0.25, 6, "undecided"),
        ("down", 0.05, 5, "worse"),
    ]:
        sides = ["run:model=lab/base", f"run:model=lab/{model}"]
        found = gate(*sides, margin=margin)
        assert (found.exit_code, found.outcome) == (code, outcome)
        assert (bool(found), str(found).partition(":")[0]) == (code == 0, outcome.upper())
    exited, out, _ = invoke(capsys, "gate", *sides, "--margin", margin, "--format=json")
    assert (exited, json.loads(out)) == (5, found.to_json())
    [entry] = gate("run:model=lab/down", "run:model=lab/same").comparisons
    assert (entry["pairs"], entry["difference"]) == (70, 0)  # the base's failures flatter nobody
    for margin in (-0.1, float("nan"), 1):
        with pytest.raises(InputError, match="margin"):
            gate("run:model=lab/base", "run:model=lab/same", margin=margin)


def test_the_gate_refuses_shared_replies_but_not_equal_requests(lab):
    play(lab, out="monday", a="r" * 40)
    play(lab, out="tuesday", a="r" * 40)
    assert gate("monday", "tuesday", margin=0.2)
    shutil.copytree("monday", "copy")
    play(lab, out="copy", a="r" * 50)
    for candidate in ("monday", "copy"):
        with pytest.raises(InputError, match="share stored replies"):
            gate("monday", candidate, margin=0.2)
    lab.run(out="copy", revision="new")
    assert gate("monday", "copy", margin=0.2)


def test_the_gate_sees_through_two_names_for_one_model(lab):
    lab.sweep(5, models=[{"model": "lab/m", "name": name} for name in ("old", "new")])
    lab.run(out="run")
    with pytest.raises(InputError, match="share stored replies"):
        gate("run:model=old", "run:model=new")


def test_prompts_that_share_only_a_first_step_can_be_gated(lab):
    steps = {name: {"steps": ["Say {{ n }}", name + " {{ reply }}"]} for name in ("one", "two")}
    lab.sweep(30, task={"prompts": steps})
    lab.run(out="run")
    assert gate("run:prompt=one", "run:prompt=two", margin=0.2)
    with pytest.raises(InputError, match="share stored replies"):
        gate("run:prompt=one", "run:prompt=one")


def test_a_candidate_that_lacks_part_of_the_base_does_not_pass(lab):
    play(lab, out="base", a="r" * 40, b="r" * 40)
    play(lab, out="candidate", a="r" * 40)
    assert gate("base", "candidate", margin=0.2).outcome == "undecided"
    assert gate("base:model=lab/a", "candidate", margin=0.2)
