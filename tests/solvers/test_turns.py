"""A conversation keeps its history, and is planned, resumed and batched like any prompt."""

import pytest

import evaluator
from evaluator import InputError
from evaluator.fake import Answer, Fault
from evaluator.trial.replay import RunLogs
from tests.lab import number_in

TURNS = ["Think of {{ n }}", "Now double {{ reply }}"]


def talk(lab, rows=3, turns=TURNS, **fields):
    lab.script = lambda request: str(number_in(request) * len(request.messages))
    lab.sweep(rows, task={"prompts": {"talk": {"turns": turns}}}, **fields)


def said(messages):
    return [(message["role"], message["content"]) for message in messages]


def test_each_turn_is_sent_after_the_ones_before_and_the_last_is_scored(lab):
    talk(lab, [{"n": 2}], [{"role": "system", "content": "Be brief."}, *TURNS])
    lab.script = lambda request: f"<seed:think>hm</seed:think>{len(request.messages)}"
    [row] = lab.run().rows()
    history = [("system", "Be brief."), ("user", "Think of 2")]
    whole = [*history, ("assistant", "2"), ("user", "Now double 2")]
    assert [said(request.messages) for request in lab.fake.requests] == [history, whole]
    assert said(row["messages"]) == whole
    assert row["scores"]["accuracy"]["extracted"] == "4"
    assert row["earlier_replies"] == ["<seed:think>hm</seed:think>2"]


@pytest.mark.parametrize("batch", [False, True])
def test_the_plan_counts_every_turn_and_a_further_turn_pays_only_for_itself(lab, batch):
    talk(lab)
    assert evaluator.plan("sweep.yaml").calls == 6
    assert lab.run(batch=batch).complete
    assert len(lab.log()) == 6
    talk(lab, turns=[*TURNS, "And {{ n }} again?"])
    plan = evaluator.plan("sweep.yaml")
    assert (plan.calls, plan.stored) == (3, 6)
    assert lab.new_calls() == 3


def test_the_most_that_a_turn_can_cost_counts_every_earlier_reply(lab):
    priced = {"params": {"max_tokens": 1000}, "prices": {"lab/m": {"input": 1000, "output": 0}}}
    talk(lab, 1, ["{{ n }}", "b", "c"], **priced)
    assert evaluator.plan("sweep.yaml").cost_usd[1] == pytest.approx(0 + 1 + 2, abs=0.1)


def test_a_conversation_resumes_at_the_turn_that_failed(lab):
    lab.providers["lab"]["max_retries"] = 0
    talk(lab)
    answer = lab.script
    lab.script = lambda request: Fault(500) if len(request.messages) > 1 else answer(request)
    assert not lab.run().complete
    lab.script = answer
    assert lab.new_calls() == 3


def test_a_refusal_ends_the_conversation(lab):
    talk(lab, 1)
    lab.script = lambda request: Answer("No.", finish="refusal")
    [row] = lab.run().rows()
    assert (row["scores"]["accuracy"]["status"], lab.fake.calls) == ("refused", 1)


def test_look_ups_grow_with_the_turns_and_not_with_their_square(lab, monkeypatch):
    find, looked_up = RunLogs.find, []
    monkeypatch.setattr(RunLogs, "find", lambda *given: looked_up.append(1) or find(*given))
    talk(lab, 1, ["{{ n }}"] * 40)
    assert lab.new_calls() == 40
    assert len(looked_up) <= 3 * 40


@pytest.mark.parametrize(
    ("turns", "message"),
    [
        (["{{ n }}", "{{ m }}"], 'prompt "talk" needs "m"'),
        (["{{ n }}", {"role": "assistant", "content": "Yes"}], "not the user's"),
        ([], "one of messages, steps, turns"),
        ("{{ n }}", "should be a list"),
    ],
)
def test_a_mistake_in_any_turn_is_found_before_the_first_call(lab, turns, message):
    talk(lab, turns=turns)
    with pytest.raises(InputError, match=message):
        lab.run()
    assert lab.fake.calls == 0
