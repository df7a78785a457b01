"""The built-in tasks give the known grades of real models' recorded replies."""

import json
from collections import Counter

import pytest

from evaluator.sweep.catalogue import builtin_tasks
from tests.tasks.builtin import estimates, recorded_rows, run_recorded, scores_by_id

pytestmark = pytest.mark.slow


def own_rule(name):
    """The task's first scorer alone. Our own reading of so many replies would take most time."""
    first, scorer = next(iter(builtin_tasks()[name].scorers.items()))
    return {first: scorer.model_dump(by_alias=True, exclude_unset=True)}


def test_mmlu_pro_reads_the_references_letter_in_every_reply(lab, public_data):
    file = public_data / "mmlu-pro/gemini-1.5-flash-002.jsonl.gz"
    run = run_recorded(lab, "mmlu-pro", file, "model_outputs", scorers=own_rule("mmlu-pro"))
    scores = scores_by_id(run, "accuracy")
    stored = {str(row["question_id"]): row["pred"] for row in recorded_rows(file)}
    assert {item: score["extracted"] for item, score in scores.items()} == stored
    assert Counter(score["value"] for score in scores.values()) == {1: 7699, 0: 4242, None: 71}
    assert estimates(run) == {"accuracy": pytest.approx(7699 / 12012)}


def test_bbh_gives_every_published_accuracy_and_their_mean(lab, public_data):
    file = public_data / "bbh/code-davinci-002-cot.jsonl.gz"
    published = json.loads((public_data / "bbh/published.json").read_text())["accuracy"]
    report = run_recorded(lab, "bbh", file, "prediction", scorers=own_rule("bbh")).report()
    own = [each for each in report.slices if each["scorer"] == "accuracy"]
    found = {each["slice"]["task"]: 100 * each["estimate"] for each in own}
    assert found == pytest.approx(published)
    assert sorted(builtin_tasks()["bbh"].data.config) == sorted(published)
    figures = {each["scorer"]: each["estimate"] for each in report.results}
    assert figures["accuracy"] == pytest.approx(4816 / 6511)
    assert figures[report.tasks[0]["headline"]] == pytest.approx(0.7371, abs=5e-5)


def test_mgsm_gives_the_stored_grade_of_every_reply(lab, public_data):
    rows = list(run_recorded(lab, "mgsm", public_data / "mgsm/qwen-2.5-72b.jsonl.gz").rows())
    right = [row["scores"]["accuracy"]["value"] == 1 for row in rows]
    assert right == [row["data"]["is_correct"] for row in rows]
    assert (sum(right), len(right)) == (193, 200)


@pytest.mark.parametrize(
    ("pair", "bleu", "chrf"), [("en-de", 38.368524, 64.640103), ("en-zh", 44.799237, 41.085281)]
)
def test_wmt_gives_the_published_figures(lab, public_data, pair, bleu, chrf):
    run = run_recorded(lab, "wmt", public_data / f"wmt22/{pair}.jsonl.gz", "hypothesis")
    assert estimates(run) == pytest.approx({"bleu": bleu / 100, "chrf": chrf / 100}, abs=1e-8)


def test_math_500_accepts_all_that_the_published_judge_did(lab, public_data):
    run = run_recorded(lab, "math-500", public_data / "math-500/qwen-2.5-72b.jsonl.gz")
    grades = [(r["data"]["is_correct"], r["scores"]["accuracy"]["value"] == 1) for r in run.rows()]
    assert Counter(grades) == {(True, True): 164, (False, True): 4, (False, False): 32}


def test_simpleqa_gives_the_stored_grades_from_the_judges_letters(lab, public_data):
    rows = recorded_rows(public_data / "simpleqa/graded.jsonl.gz")

    def judge(request):
        shown = (r for r in rows if r["problem"] in request.prompt)
        return next(r for r in shown if f"<reply>\n{r['reply'].strip()}" in request.prompt)[
            "judge_answer"
        ]

    lab.script = judge
    run = run_recorded(lab, "simpleqa", rows, judge="lab/judge")
    grades = {"A": "correct", "B": "incorrect", "C": "not_attempted"}
    for row in run.rows():
        assert grades[row["scores"]["correct"]["extracted"]] == row["data"]["judge_pred"]
    of_all, of_attempted = 4 / 80, 4 / 36
    assert estimates(run) == pytest.approx(
        {
            "correct": of_all,
            "correct/not_attempted": 44 / 80,
            "correct/f_score": 2 * of_all * of_attempted / (of_all + of_attempted),
        }
    )
