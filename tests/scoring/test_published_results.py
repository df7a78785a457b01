"""Real models' recorded replies get the scores that were published for them."""

import gzip
import json

import pytest

from evaluator.core.calls import Reply
from evaluator.core.rows import Row
from evaluator.scoring.reading.verdicts import read_verdict
from evaluator.sweep.scorers import Judge
from evaluator.trial.score import Status

LLMBAR = [("GPT-4_Vanilla", 191), ("ChatGPT_Vanilla", 163), ("ChatGPT_CoT", 148)]  # of 200


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def score(built, row, reply, asked=""):
    return built.apply(built.expect(Row(row), {}), Reply(reply), lambda: asked)


def test_winograd_replies_under_the_substring_rule_and_as_a_choice(public_data, scorer):
    rows = lines(public_data / "wsc/wsc273.jsonl")
    replies = lines(public_data / "wsc/wsc_notebook_gpt35_outputs.jsonl")
    target = "{{ options[label] }}"
    substring, accuracy = (
        [
            score(built, row, reply["output"], reply["query"])
            for row, reply in zip(rows, replies, strict=False)
        ]
        for built in (
            scorer("contains", target=target),
            scorer("choice", options="{{ options }}", target=target),
        )
    )
    assert (sum(found.value for found in substring), len(substring)) == (70, 101)
    assert {found.status for found in accuracy} == {Status.SCORED}
    differing = {
        n: found.value for n, found in enumerate(accuracy) if found.value != substring[n].value
    }
    assert differing == {16: 1, 50: 0}


def test_no_winograd_question_is_answered_by_repeating_it(public_data, scorer):
    built = scorer("choice", options="{{ options }}", target="{{ options[label] }}")
    for row in lines(public_data / "wsc/wsc273.jsonl"):
        first, second = row["options"]
        asked = f'S: {row["text"]}\nQ: Does "{row["pronoun"]}" refer to {first} or {second}?\nA:'
        right = row["options"][row["label"]]
        for echo in (asked, row["text"]):
            assert score(built, row, echo, asked).status == Status.UNPARSED, echo
        for reply in (f"{asked} {right}.", f'"{row["pronoun"]}" refers to {right}.', f" {right}\n"):
            assert score(built, row, reply, asked).value == 1, reply


@pytest.mark.slow
@pytest.mark.parametrize("extract", [{"json": "answer"}, None])
@pytest.mark.parametrize(
    ("model", "published"),
    [
        ("gpt-4o-2024-08-06", 1269),
        ("gpt-4o-mini-2024-07-18", 1243),
        ("claude-3-5-haiku-20241022", 1246),
    ],
)
def test_zeroeval_replies_to_gsm8k(public_data, scorer, model, published, extract):
    built = scorer("number", target="{{ answer }}", extract=extract)
    rows = json.loads((public_data / f"zeroeval/{model}.json").read_bytes())
    right = sum(score(built, row, row["output"][0], row["question"]).value == 1 for row in rows)
    assert abs(right - published) <= 1


@pytest.mark.slow
def test_gsm8k_solutions_give_their_own_results(public_data, scorer):
    built = scorer("number", target='{{ answer.split("####")[-1] }}')
    rows = lines(public_data / "gsm8k/test.jsonl")
    assert [row for row in rows if score(built, row, row["answer"]).value != 1] == []


def test_asqa_recall(public_data, scorer):
    built = scorer("recall", target="{{ short_answers }}")
    rows = lines(public_data / "asqa/gpt-3.5-turbo-instruct_result_dataset.jsonl")
    total = sum(score(built, row, row["answers"]).value or 0 for row in rows)
    assert round(total / len(rows), 4) == 0.3381


@pytest.mark.slow
def test_bbh_replies_as_exact_answers(public_data, scorer):
    built = scorer("exact", target=["{{ target }}"])
    with gzip.open(public_data / "bbh/code-davinci-002-cot.jsonl.gz") as file:
        rows = list(map(json.loads, file))
    assert sum(score(built, row, row["prediction"]).value == 1 for row in rows) == 4816


def llmbar(public_data, judge):
    """Each reply, with the letter under which the better output was shown."""
    for row in json.loads((public_data / f"llmbar/Natural_{judge}_result.json").read_bytes()):
        for order, letters in (("swap = False", "ab"), ("swap = True", "ba")):
            yield row["results"][-1][order]["completion"][0], letters[row["label"] - 1]


@pytest.mark.parametrize(("judge", "published"), LLMBAR)
def test_llmbar_judges_as_verdicts(public_data, judge, published):
    settings = Judge(
        type="judge",
        model="lab/judge",
        prompt="",
        against="",
        extract={"regex": r"Output \(([ab])\)(?: is better|$)"},
    )
    right = sum(
        read_verdict(settings, Reply(reply)).extracted == better.upper()
        for reply, better in llmbar(public_data, judge)
    )
    assert right == published


@pytest.mark.parametrize(("judge", "published"), LLMBAR)
def test_llmbar_judges_as_a_choice(public_data, scorer, judge, published):
    built = scorer("choice", options=["Output (a)", "Output (b)"], target="Output ({{ better }})")
    scores = [score(built, {"better": better}, text) for text, better in llmbar(public_data, judge)]
    assert sum(found.value == 1 for found in scores) == published
