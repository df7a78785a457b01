import json
import re

import pytest

import evaluator
from evaluator import InputError, stats
from evaluator.fake import Answer, Fault
from tests.lab import number_in
from tests.report.runs import marks, only, play, recorded, words

PRICES = {"prices": {"lab/a": {"input": 1000, "output": 2000}}}


def test_failed_rows_are_left_out_counted_and_bounded(lab):
    report = play(lab, a="r" * 12 + "www" + "f" * 5, b="r" * 20).report()
    entry = only(report.results, model="lab/a")
    assert (entry["estimate"], entry["items"], entry["counts"]["failed"]) == (0.8, 15, 5)
    assert entry["bounds"] == pytest.approx([0.6, 0.85])
    assert (report.comparisons[0]["pairs"], report.comparisons[0]["pairs_lost"]) == (15, 5)
    assert not report.complete
    for said in ("INCOMPLETE: of 40 rows, 5 failed", "5 of 20 pairs lost", "60.0 to 85.0"):
        assert said in words(report)
    assert "5 rows failed with: the prompt is too long" in words(report)


def test_either_rule_can_be_switched_without_a_call(lab):
    run = play(lab, a="rrrrwutdff")
    calls = lab.fake.calls
    counts = {"scored": 5, "unparsed": 1, "truncated": 1, "refused": 1, "failed": 2, "pending": 0}
    for options, estimate, bounds in [
        ({}, 4 / 8, [0.4, 0.6]),
        ({"unanswered": "skip"}, 4 / 5, [0.4, 0.9]),
        ({"failed": "wrong"}, 4 / 10, [0.4, 0.4]),
        ({"failed": "wrong", "unanswered": "skip"}, 4 / 7, [0.4, 0.7]),
    ]:
        [entry] = run.report(**options).results
        assert [entry["estimate"], *entry["bounds"]] == pytest.approx([estimate, *bounds])
        assert entry["counts"] == counts
    assert lab.fake.calls == calls


def test_a_reply_that_spent_its_tokens_thinking_names_the_setting_to_raise(lab):
    lab.script = lambda request: (
        Answer("", finish="length", reasoning="hm", output_tokens=50)
        if number_in(request) == 0
        else Answer("1", finish="length", output_tokens=50)
    )
    lab.sweep(2)
    report = lab.run().report()
    [entry] = report.results
    assert (entry["counts"]["truncated"], entry["capped"], entry["tokens"]["output"]) == (1, 1, 100)
    assert lab.fake.calls == 2
    assert "raise max_tokens" in words(report)
    assert "cut off by max_tokens: 1 reply" in words(report)


def test_totals_cover_both_parts_of_a_resumed_run(lab):
    lab.script = lambda request: Answer(str(number_in(request)), input_tokens=60, output_tokens=40)
    lab.sweep(10, models=["lab/a"], **PRICES)
    first = lab.run(limit=6).report()
    status = lab.out / "status.json"
    status.write_text(json.dumps(json.loads(status.read_text()) | {"seconds": 1000}))
    resumed = lab.run().report()
    assert resumed.results[0]["tokens"] == {"input": 600, "output": 400}
    assert first.run["cost_usd"] == pytest.approx(0.84)
    assert resumed.run["cost_usd"] == resumed.results[0]["cost_usd"] == pytest.approx(1.4)
    assert resumed.run["seconds"] > 1000
    unbroken = lab.run(out="unbroken").report().to_json()
    differing = {name for name, value in resumed.to_json().items() if value != unbroken[name]}
    assert differing <= {"latency", "run"}


def test_an_unknown_price_is_not_zero(lab):
    report = play(lab, sweep=PRICES, a="rr", b="rr").report()
    assert [entry["cost_usd"] is None for entry in report.results] == [False, True]
    assert report.run["cost_usd"] is None
    assert "2 of unknown cost" in words(report)


def test_a_limit_is_called_a_sample(lab):
    rows = [row | {"subject": "ab"[row["n"] // 500]} for row in marks(x=[1] * 1000)]
    report = recorded(lab, rows, "x", task={"slices": "subject", "limit": 100}).report()
    assert "100 items, a sample of 1,000" in words(report)
    assert sum(entry["items"] for entry in report.slices) == 100
    assert min(entry["items"] for entry in report.slices) > 30
    assert report.complete


@pytest.mark.parametrize("copies", ["rows", "repeats"])
def test_identical_rows_or_repeats_add_no_certainty(lab, copies):
    if copies == "rows":
        rows = [row | {"source": row["n"] // 10} for row in marks(x=[1] * 100 + [0] * 100)]
        run = recorded(lab, rows, "x", task={"cluster": "source"})
    else:
        run = recorded(lab, marks(x=[1, 0] * 10), "x", repeats=10)
    [entry] = run.report().results
    twenty = stats.interval([1, 0] * 10)
    assert entry["high"] - entry["low"] == pytest.approx(twenty.high - twenty.low, rel=0.1)
    assert (entry["clusters"], entry["counts"]["scored"]) == (20, 200)


def test_one_cluster_or_no_score_is_undefined(lab):
    rows = [{"n": n, "source": "one"} for n in range(3)]
    report = play(lab, rows, task={"cluster": "source"}, a="rrw", b="fff").report(detail=True)
    a, b = report.results
    assert (a["low"], a["high"], a["method"]) == (None, None, "undefined")
    assert (b["estimate"], b["bounds"]) == (None, [0, 1])
    assert report.comparisons[0]["p"] is None
    assert "cannot be compared" in words(report)
    assert "at least two independent items" in words(report)
    assert json.loads(report.render("json"))["complete"] is False


def test_repeats_can_be_averaged_voted_or_passed(lab):
    replies = [["0", "0", "x"], ["1", "x", "x"], ["", "", "2"], ["x", "y", "z"], ["4", "4", None]]

    def script(request):
        reply = replies[number_in(request)][request.body["seed"]]
        return Fault(400, "no") if reply is None else reply

    lab.script = script
    lab.sweep(5, repeats=3, params={"seed": 0}, report={"majority": True})
    run = lab.run()
    for options, estimate, bounds in [
        ({"majority": False}, (2 + 1 + 1 + 0 + 3) / 15, [6 / 15, 7 / 15]),
        ({}, 3 / 5, [2 / 5, 3 / 5]),
        ({"pass_at": 2}, (1 + 2 / 3 + 2 / 3 + 0 + 1) / 5, [2 / 3, 2 / 3]),
        ({"pass_at": 3}, 3 / 4, [4 / 5, 4 / 5]),
    ]:
        [entry] = run.report(**options).results
        assert [entry["estimate"], *entry["bounds"]] == pytest.approx([estimate, *bounds])
    with pytest.raises(InputError, match="pass@4 needs 4 repeats"):
        run.report(pass_at=4)
    with pytest.raises(InputError, match="either majority or pass_at"):
        run.report(pass_at=2, majority=True)


def test_a_cluster_scored_whole_needs_all_its_rows(lab):
    scorers = {"twins": {"type": "exact", "target": "{{ n }}", "aggregate": "all"}}
    rows = [{"n": n, "pair": n // 2} for n in range(10)]
    run = play(lab, rows, task={"cluster": "pair", "scorers": scorers}, a="rrrwwwrfwf")
    [entry] = run.report().results
    assert (entry["items"], entry["estimate"]) == (3, pytest.approx(1 / 3))
    assert entry["bounds"] == pytest.approx([1 / 5, 3 / 5])


def test_a_familys_wordings_are_pooled_within_each_item(lab):
    right_below = {"One": 10, "Two": 30, "Say": 40}
    lab.script = lambda r: str(number_in(r)) if number_in(r) < right_below[r.prompt[:3]] else "no"
    prompts = {"terse/v1": "One {{ n }}", "terse/v2": "Two {{ n }}", "plain": "Say {{ n }}"}
    lab.sweep(40, task={"prompts": prompts})
    report = lab.run().report()
    [family] = report.families
    expected = stats.interval([[n < 10, n < 30] for n in range(40)])
    assert (family["prompt"], family["items"], family["counts"]["scored"]) == ("terse", 40, 80)
    assert (family["low"], family["high"]) == pytest.approx((expected.low, expected.high))
    assert (family["spread"]["lowest"], family["spread"]["highest"]) == (0.25, 0.75)
    assert [entry["prompt"] for entry in report.results] == list(prompts)
    assert only(report.comparisons, axis="prompt")["difference"] == -0.5


def test_scores_on_another_scale_keep_their_units(lab):
    (lab.folder / "score.py").write_text("def length(row, reply):\n    return len(reply) * 100\n")
    rows = [{"n": n, "x": "a" * (n % 5 + 2)} for n in range(30)] + [{"n": 30, "x": None}]
    scorers = {"length": {"type": "python", "function": "score.py:length"}}
    report = recorded(lab, rows, "x", task={"scorers": scorers}).report()
    assert (report.results[0]["estimate"], report.results[0]["bounds"]) == (400, None)
    assert re.search(r"x scores 400 \(3\d\d to 4\d\d\)", words(report))
    assert "no declared range" in words(report)


def test_a_judges_tokens_stand_apart_with_its_order_flips(lab):
    def script(request):
        if request.model != "judge":
            return Answer(f"mine {number_in(request)}", input_tokens=3, output_tokens=2)
        mine_first = request.prompt.startswith("mine")
        verdict = "A" if mine_first or number_in(request) < 5 else "B"
        return Answer(json.dumps({"verdict": verdict}), input_tokens=10, output_tokens=1)

    lab.script = script
    judge = {"type": "judge", "model": "lab/judge", "against": "rival", "prompt": "{{a}} {{b}}"}
    lab.sweep(20, task={"scorers": {"wins": judge}})
    report = lab.run().report()
    [entry] = report.results
    assert entry["tokens"] == {"input": 60, "output": 40}
    assert entry["judge"]["tokens"] == {"input": 400, "output": 40}
    assert entry["judge"]["flip_rate"]["estimate"] == 0.25
    assert "Order flips" in str(report)


def test_a_task_without_scorers_reports_its_replies(lab):
    report = play(lab, task={"scorers": {}}, a="rrf").report()
    [entry] = report.results
    assert (entry["scorer"], entry["estimate"], entry["replies"]) == (None, None, 2)
    assert not report.complete
    assert "no scorer" in str(report)


def test_a_changed_model_version_is_named(lab):
    lab.script = lambda request: Answer("0", version=f"m-{number_in(request)}")
    lab.sweep(2)
    assert re.search(r"lab/m answered as m-\d and m-\d", words(lab.run().report()))


@pytest.mark.parametrize(("second", "shrinks"), [(range(100, 200), 2**-0.5), (range(100), 1)])
def test_a_mean_over_tasks_is_narrower_only_if_their_items_differ(tmp_path, second, shrinks):
    def task(name, numbers):
        data = [{"n": n, "reply": n if n % 2 else "no"} for n in numbers]
        scorers = {"accuracy": {"type": "exact", "target": "{{ n }}"}}
        return {"name": name, "data": data, "scorers": scorers}

    models = [{"name": "x", "recorded": "{{ reply }}"}]
    sweep = {"models": models, "tasks": [task("one", range(100)), task("two", second)]}
    report = evaluator.run(sweep, out=tmp_path, progress=False).report()
    [mean], alone = report.models, report.results[0]
    assert mean["estimate"] == 0.5
    assert mean["high"] - 0.5 == pytest.approx((alone["high"] - 0.5) * shrinks)
    assert "Each task counts equally" in words(report)
