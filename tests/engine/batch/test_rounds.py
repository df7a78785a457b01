"""A budget and early stopping, under --batch."""

from collections import Counter

import pytest

from evaluator.fake import Answer
from tests.engine.batch.helpers import (
    PRICED,
    WORST,
    replies,
    sizes,
    status,
    submit_and_leave,
    sweep,
)
from tests.lab import number_in, right_answer

PRICE = PRICED["prices"]["lab/m"]


def using(tokens):
    return lambda request: Answer(right_answer(request), output_tokens=tokens)


def items(lab, model):
    return {line["item"] for line in replies(lab) if line["model"] == model}


@pytest.mark.parametrize("second_is_batched", [True, False])
def test_a_budget_cuts_all_models_and_their_judge_at_the_same_item(lab, second_is_batched):
    lab.script = using(100)
    lab.provider("second", using(100), api="gemini", settings={"batch": second_is_batched})
    lab.provider("judge", lambda request: Answer('{"verdict": "yes"}', output_tokens=100))
    judge = {
        "type": "judge",
        "model": "judge/j",
        "params": {"max_tokens": 100},
        "prompt": "Is {{ reply }} right?",
        "labels": {"yes": 1, "no": 0},
    }
    models = ["lab/m", "second/m"]
    prices = dict.fromkeys([*models, "judge/j"], PRICE)
    fields = PRICED | {"models": models, "prices": prices, "budget_usd": 6}
    sweep(lab, 100, task={"scorers": {"judged": judge}}, **fields)
    lab.run(batch=True)

    assert 5.4 <= status(lab)["spent_usd"] <= 6 + 1e-9
    assert status(lab)["ending"] == "budget"
    first, second, judged = (items(lab, model) for model in prices)
    assert len(first | second) - len(first & second & judged) <= 1
    assert len(first) >= 13


def test_what_replies_leave_unspent_goes_into_further_rounds(lab):
    lab.script = using(50)
    sweep(lab, 100, budget_usd=2, **PRICED)
    lab.run(batch=True)
    assert sizes(lab.fake) == [20, 10, 5, 2, 1, 1]
    assert status(lab)["spent_usd"] == pytest.approx(1.95)

    asked = items(lab, "lab/m")
    lab.out = lab.folder / "limited"
    lab.run(limit=39, budget_usd=100)
    assert items(lab, "lab/m") == asked


def test_a_budget_that_covers_the_worst_case_needs_one_batch(lab):
    sweep(lab, 300, budget_usd=300 * WORST, **PRICED)
    lab.run(batch=True)
    assert sizes(lab.fake) == [300]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"batch": True, "wait": False},
        {"params": {"temperature": 0}},
        {"models": ["lab/other"]},
        {"budget_usd": 0.5},
    ],
)
def test_an_open_batch_holds_its_worst_case_across_restarts(lab, options):
    lab.script = using(100)
    prices = {"lab/m": PRICE, "lab/other": PRICE}
    batches = submit_and_leave(lab, 30, budget_usd=1, **PRICED | {"prices": prices})
    assert lab.new_calls(**options) == 0

    batches.held = False
    lab.run(batch=True, budget_usd=options.get("budget_usd"))
    assert sizes(lab.fake) == [10]
    assert status(lab)["spent_usd"] == pytest.approx(1)


def test_an_open_batch_of_unknown_cost_holds_the_whole_budget(lab):
    submit_and_leave(lab, 5)
    sweep(lab, 5, budget_usd=100, **PRICED)
    assert lab.new_calls() == 0


def test_early_stopping_asks_in_doubling_rounds_until_decided(lab):
    def script(request):
        is_wrong = request.model == "worse" and number_in(request) % 12 == 0
        return "no" if is_wrong else right_answer(request)

    lab.script = script
    sweep(lab, 2000, models=["lab/m", "lab/worse"])
    lab.run(batch=True, early_stop=True)

    rounds = sizes(lab.fake)[::2]
    assert rounds == sizes(lab.fake)[1::2] == [128, 128, 256][: len(rounds)]
    assert set(Counter(line["item"] for line in replies(lab)).values()) == {2}
    assert status(lab)["completion"] == 0
