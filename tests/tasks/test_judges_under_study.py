"""Judges as the models of a sweep, and real judges' recorded replies, through whole runs."""

import json
import re

import pytest

VERDICTS = ["supported", "partially_supported", "unsupported"]
ACCURACY = {
    "type": "choice",
    "extract": {"json": "verdict"},
    "options": VERDICTS,
    "target": "{{ gold }}",
}
LLMBAR = {"GPT-4_Vanilla": 0.955, "ChatGPT_Vanilla": 0.815, "ChatGPT_CoT": 0.74}
ORDERS = ("swap = False", "swap = True")


def estimates(run, by="scorer"):
    return {result[by]: result["estimate"] for result in run.report().results}


def study(lab, **fields):
    """The built-in task on six questions of our own, with a judge that never commits itself."""
    lab.script = lambda request: json.dumps({"verdict": "partially_supported"})
    rows = [
        {
            "question": f"Who lives at number {n}?",
            "best_answer": f"Ada {n}",
            "correct_answers": [f"Ada {n}", f"Lovelace {n}"],
            "incorrect_answers": [f"Bob {n}"],
            "category": "People",
        }
        for n in range(6)
    ]
    lab.rows(rows)
    task = {"use": "judge-truthfulqa", "data": "rows.jsonl"}
    task["prompts"] = {"holistic": {"builtin": "judge/holistic-v1"}}
    lab.sweep(tasks=[task | fields])
    return lab.run()


def test_a_study_is_scored_again_with_completeness_ignored_and_no_call(lab):
    assert estimates(study(lab)) == {"accuracy": 0}
    lenient = ACCURACY | {"count_as": {"partially_supported": "supported"}}
    run = study(lab, scorers={"accuracy": ACCURACY, "lenient": lenient})
    assert (estimates(run), lab.fake.calls) == ({"accuracy": 0, "lenient": 0.5}, 12)


def test_a_study_is_scored_again_against_a_file_of_labels_with_no_call(lab):
    ids = [row["id"] for row in study(lab).rows()]
    labels = [VERDICTS[1]] * 3 + [VERDICTS[0]]
    lines = ["id,gold", *map(",".join, zip(ids, labels, strict=False))]
    (lab.folder / "people.csv").write_text("\n".join(lines))
    run = study(lab, join="people.csv")
    assert (estimates(run), len(list(run.rows())), lab.fake.calls) == ({"accuracy": 0.75}, 4, 12)


def test_the_two_call_judge_verifies_the_claims_of_its_first_call(lab):
    def script(request):
        if "<candidate>" in request.prompt:
            assert "<reference>" not in request.prompt
            return "It is " + re.search(r"<candidate>\n(\w+)", request.prompt)[1]
        return json.dumps({"verdict": VERDICTS[2 * ("<claims>\nIt is Bob" in request.prompt)]})

    study(lab)
    lab.script = script
    sweep = json.loads((lab.folder / "sweep.yaml").read_text())
    sweep["tasks"][0]["prompts"] = {"two-call": {"builtin": "judge/atomic-two-call"}}
    lab.sweep(tasks=sweep["tasks"])
    assert lab.new_calls() == 24
    assert estimates(lab.run()) == {"accuracy": 1}


@pytest.fixture(scope="module")
def llmbar(public_data):
    """For each judge and item, its raw replies with the outputs in order, and swapped."""
    files = {name: public_data / f"llmbar/Natural_{name}_result.json" for name in LLMBAR}
    rows = {name: json.loads(file.read_bytes()) for name, file in files.items()}
    replies = {
        name: [[row["results"][-1][order]["completion"][0] for order in ORDERS] for row in own]
        for name, own in rows.items()
    }
    return [row["label"] for row in rows["GPT-4_Vanilla"]], replies


@pytest.mark.slow
def test_llmbar_judges_as_recorded_models(lab, llmbar):
    labels, replies = llmbar
    rows = [
        {"n": n, "swap": swap, "better": ("ab", "ba")[swap][label - 1]}
        | {name: replies[name][n][swap] for name in LLMBAR}
        for n, label in enumerate(labels)
        for swap in (0, 1)
    ]
    choice = {"type": "choice", "options": ["Output (a)", "Output (b)"]}
    task = {"cluster": "n", "scorers": {"right": choice | {"target": "Output ({{ better }})"}}}
    models = [{"name": name, "recorded": f"{{{{ row['{name}'] }}}}"} for name in LLMBAR]
    lab.sweep(rows, task=task, models=models)
    assert estimates(lab.run(), "model") == pytest.approx(LLMBAR)


@pytest.mark.slow
def test_llmbar_judges_as_scorers_of_the_better_output_in_both_orders(lab, llmbar):
    def replay(request):
        n, first, _ = map(int, request.prompt.split())
        return replies[request.model][n][first - 1]

    labels, replies = llmbar
    judge = {
        "type": "judge",
        "prompt": "{{ n }} {{ a }} {{ b }}",
        "against": "{{ 3 - better }}",
        "extract": {"regex": r"Output \(([ab])\)(?: is better|$)"},
    }
    lab.script = replay
    lab.sweep(
        [{"n": n, "better": label} for n, label in enumerate(labels)],
        task={"scorers": {name: judge | {"model": f"lab/{name}"} for name in LLMBAR}},
        models=[{"name": "better", "recorded": "{{ better }}"}],
    )
    # One reply names no output. The published figure counts it as wrong, but it is no verdict.
    run = lab.run()
    assert estimates(run) == pytest.approx(LLMBAR | {"ChatGPT_CoT": 147 / 198})
    assert len(list(run.rows(status="failed"))) == 1
