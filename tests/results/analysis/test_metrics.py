"""Metrics and parts are results like a scorer's own, in every reader."""

import csv

import pytest

import evaluator
from evaluator import InputError
from evaluator.fake import Answer
from evaluator.report.text.notes import row_notes
from tests.lab import number_in
from tests.report.runs import only, play, recorded, words

EXACT = {"type": "exact", "target": "{{ n }}"}
PYTHON = {"type": "python", "function": "checks.py:score"}
JUDGE = {
    "type": "judge",
    "model": "lab/judge",
    "prompt": "Is it 7? {{ reply }}",
    "labels": {"right": 1, "wrong": 0},
}


def estimates(report):
    return {entry["scorer"]: entry["estimate"] for entry in report.results}


def repeated(lab, replies, scorers, **task):
    """Each item's repeats give these replies, and the judge takes any with a 7 as right."""

    def script(request):
        if request.model == "judge":
            verdict = "right" if "7" in request.prompt.partition("?")[2] else "wrong"
            return f'{{"verdict": "{verdict}"}}'
        return replies[number_in(request)][request.body["seed"]]

    lab.script = script
    task = {"scorers": scorers, "repeats": len(replies[0]), **task}
    lab.sweep(len(replies), task=task, params={"seed": 0})
    return lab.run()


def write_scorer(lab, result):
    (lab.folder / "checks.py").write_text(f"def score(row, reply):\n    return {result}\n")


def test_metrics_stand_beside_the_mean_in_every_reader(lab):
    replies = [["0", "0", "x"], ["1", "x", "x"], ["x", "y", "z"], ["3", "3", "3"]]
    scorers = {"acc": EXACT | {"metrics": ["pass@3", "majority"]}}
    run = repeated(lab, replies, scorers, headline="acc/majority", slices="n")
    report = run.report()
    assert estimates(report) == {"acc": 0.5, "acc/pass@3": 0.75, "acc/majority": 0.5}
    assert (
        report.task_reports[0].headline.measure.scorer
        == report.tasks[0]["headline"]
        == "acc/majority"
    )
    assert only(report.slices, scorer="acc/pass@3", slice={"n": "1"})["estimate"] == 1
    assert all("acc/pass@3" in report.render(each) for each in ("text", "html", "json"))
    assert [row["data"]["n"] for row in run.rows(scorer="acc/pass@3", wrong=True)] == [2] * 3
    assert estimates(run.report(pass_at=3)) == estimates(report) | {"acc": 0.75}
    found = evaluator.compare(f"{lab.out}:scorer=acc/pass@3", lab.out)
    assert only(found.comparisons)["scores"]["b"]["estimate"] == 0.75


def test_adding_a_metric_makes_no_call(lab):
    play(lab, a="rrw")
    scorers = {"accuracy": EXACT | {"metrics": "macro_f1"}}
    assert estimates(play(lab, task={"scorers": scorers}, a="rrw").report()) == pytest.approx(
        {"accuracy": 2 / 3, "accuracy/macro_f1": 2 / 3}
    )
    assert lab.fake.calls == 3


def test_the_gate_takes_a_named_headline_and_otherwise_every_result(lab):
    rows = [{"n": n, "a": f"{n}", "b": f"it was {n} then"} for n in range(60)]
    scorers = {"exact": EXACT, "loose": EXACT | {"type": "contains"}}
    for task, picked, outcome in [
        ({}, "", "worse"),
        ({"headline": "loose"}, "", "pass"),
        ({"headline": "loose"}, ",scorer=exact", "worse"),
    ]:
        recorded(lab, rows, "ab", task={"scorers": scorers} | task)
        found = evaluator.gate(f"{lab.out}:model=a{picked}", f"{lab.out}:model=b", margin=0.2)
        assert found.outcome == outcome


@pytest.mark.parametrize(
    ("scorer", "task", "said"),
    [
        (EXACT | {"metrics": ["pass@3"]}, {"repeats": 2}, "repeats: 3"),
        (EXACT | {"type": "f1", "metrics": ["pass@1"]}, {}, "scores of 0 or 1"),
        (JUDGE | {"metrics": ["macro_f1"]}, {}, "needs a label"),
        (EXACT | {"metrics": ["macro_f1"], "aggregate": "all"}, {}, "aggregate: all"),
        (EXACT | {"type": "chrf", "metrics": ["majority"]}, {}, "cannot have majority"),
        (EXACT | {"type": "bleu", "tokenize": "13"}, {}, 'unknown tokenizer "13"'),
        (EXACT | {"type": "bleu", "target": "你好世界"}, {}, "zh for Chinese"),
        (EXACT, {"headline": "t"}, 'unknown headline "t"'),
        (EXACT, {"headline": "s/majority"}, "among its scorer's `metrics`"),
    ],
)
def test_what_no_reply_could_give_is_refused_before_any_call(lab, scorer, task, said):
    lab.sweep(2, task={"scorers": {"s": scorer}} | task)
    with pytest.raises(InputError, match=rf"sweep.yaml:\d+: .*{said}"):
        lab.run()
    assert lab.fake.calls == 0


@pytest.mark.parametrize("scorer", [PYTHON, JUDGE, {"type": "contains", "target": "7"}])
def test_the_majority_is_of_answers_and_not_of_scores(lab, scorer):
    forms = ["{}", "I thought about way {way} for a long time.\nAnswer: {}."]
    write_scorer(lab, "'7' in reply")
    answers = [[7, 7, 1, 2, 3], [1, 7, 1, 2, 3], [1, 2, 3, 7, 7]]
    replies = [
        [form.format(each, way=n) for n, each in enumerate(own)]
        for own in answers
        for form in forms
    ]
    run = repeated(lab, replies, {"s": scorer | {"metrics": ["majority"]}})
    assert estimates(run.report())["s/majority"] == pytest.approx(2 / 3)
    assert estimates(run.report(majority=True))["s"] == pytest.approx(2 / 3)


def test_a_majority_of_free_text_is_refused_until_an_extract_finds_the_answers(lab):
    said = "Going by way {}, one comes in the end to <{}>, as far as I can see."
    replies = [[said.format(n, each) for n, each in enumerate([1, 7, 2, 7, 3])]]
    judged = {"s": JUDGE | {"metrics": ["majority"]}}
    with pytest.raises(InputError, match=r"free text\. Add a scorer with an `extract`"):
        repeated(lab, replies, judged).report()
    calls, reader = lab.fake.calls, EXACT | {"extract": {"regex": "<(.*)>"}}
    assert estimates(repeated(lab, replies, judged | {"r": reader}).report())["s/majority"] == 1
    assert lab.fake.calls == calls


def test_a_mapping_gives_a_result_for_each_key(lab):
    write_scorer(
        lab, "{'size': len(reply) / 2, 'ok': reply != 'no'} | "
        "({'odd': None if row['n'] == 3 else 1} if row['n'] % 2 else {})",
    )  # fmt: skip
    run = play(lab, task={"scorers": {"s": PYTHON}, "headline": "s/ok"}, a="rrwr", b="rrrr")
    report = run.report()
    found = {entry["scorer"]: entry for entry in report.results if entry["model"] == "lab/a"}
    assert list(found) == ["s/size", "s/ok", "s/odd"]
    assert [each["estimate"] for each in found.values()] == [0.625, 0.75, 0.5]
    assert (found["s/odd"]["items"], found["s/odd"]["counts"]["unparsed"]) == (2, 1)
    assert only(report.comparisons, scorer="s/odd")["pairs_lost"] == 0
    assert report.complete
    assert "s/odd" in report.to_html()
    [row] = run.rows(scorer="s/ok", wrong=True)
    assert row["scores"]["s"]["parts"] == {"size": 1, "ok": 0}
    run.export(lab.folder / "rows.csv", model="lab/a", scorer="s")
    with (lab.folder / "rows.csv").open(encoding="utf-8-sig") as file:
        assert [row["scores.s.parts.odd"] for row in csv.DictReader(file)] == ["", "1.0", "", ""]
    assert evaluator.load(lab.out).report().results == report.results


def test_bad_mappings_fail_their_rows_and_too_many_keys_are_named(lab):
    write_scorer(
        lab, "[{'a': 'yes'}, {1: 1}, {'a': 2}, {str(n): 1 for n in range(101)}, "
        "{f'x{n}': 1 for n in range(60)}, {f'y{n}': 1 for n in range(60)}][row['n']]",
    )  # fmt: skip
    run = play(lab, task={"scorers": {"s": PYTHON | {"range": [0, 1]}}}, a="r" * 6)
    notes = [row["scores"]["s"]["note"] for row in run.rows(status="failed")]
    for note, said in zip(
        notes, ['str for "a"', "key 1", "its range", "limit is 100"], strict=True
    ):
        assert said in note
    report = run.report()
    assert len(report.results) == 100
    assert "over 100 different keys" in " ".join(row_notes(report.sections[0]))


def test_a_headline_that_no_row_gives_is_named_with_the_keys(lab):
    write_scorer(lab, "{'right': 1}")
    report = play(lab, task={"scorers": {"s": PYTHON}, "headline": "s/rihgt"}, a="rr").report()
    assert 'No row has the score "s/rihgt". Its scorer gave: right.' in words(report)


def test_a_sequence_keeps_its_level_and_a_reports_level_changes_no_call(lab):
    lab.script = lambda request: Answer(str(number_in(request) * (request.model == "a")))
    sweep = {"models": ["lab/a", "lab/b"], "early_stop": True}
    lab.sweep(300, report={"level": 0.8}, **sweep)
    run = lab.run()
    stopped, strict = only(run.report().comparisons), run.report(level=0.99)
    assert only(strict.comparisons) == stopped | {"level": 0.8}
    assert "at 80%" in words(strict)
    assert "80% confidence sequences" in words(strict)
    lab.sweep(report={"level": 0.999999}, **sweep)
    assert lab.new_calls() == 0
    assert only(evaluator.load(lab.out).report().comparisons) == stopped | {"level": 0.8}


def test_the_majority_under_math_counts_equal_values_together(lab):
    forms = [r"\boxed{3}", r"\boxed{3}", r"\boxed{\frac{1}{2}}", r"\boxed{0.5}", r"\boxed{2/4}"]
    replies = {n: iter(forms) for n in range(2)}
    lab.script = lambda request: f"So it is ${next(replies[number_in(request)])}$."
    scorer = {"type": "math", "target": "{{ value }}", "metrics": ["majority"]}
    rows = [{"n": 0, "value": "1/2"}, {"n": 1, "value": "1/2"}]
    lab.sweep(rows, task={"scorers": {"m": scorer}, "repeats": 5}, params={"temperature": 1})
    report = lab.run().report()
    found = {entry["scorer"]: entry["estimate"] for entry in report.results}
    assert found == pytest.approx({"m": 0.6, "m/majority": 1})
    assert "m/majority" in report.to_text()


def test_each_field_of_a_json_scorer_is_a_result(lab):
    replies = ['{"total": 5, "buyer": {"city": "Oslo"}}', '{"total": "5"}', '{"total": 6}', "No."]
    lab.script = lambda request: replies[number_in(request)]
    scorer = {"type": "json", "target": {"total": "5", "buyer": {"city": "Oslo"}}}
    lab.sweep(4, task={"scorers": {"j": scorer}, "headline": "j/total"})
    report = lab.run().report()
    found = {entry["scorer"]: entry["estimate"] for entry in report.results}
    assert found == {"j": 0.375, "j/total": 0.5, "j/buyer.city": 0.25}
    assert report.summary.models[0]["estimate"] == 0.5
    assert all("j/buyer.city" in report.render(each) for each in ("text", "json"))
