"""A real model's likelihoods, embedded and through llama-server, against a float32 forward pass."""

import json

import pytest

from evaluator.local.hub import in_float16
from evaluator.local.weights import fetch, identify
from tests.providers.helpers import KEY
from tests.providers.test_llama_server import MODEL, serving

pytestmark = pytest.mark.real

CONTEXT = "Question: {{ goal }}\nAnswer:"
TASK = {
    "prompts": {"rank": {"context": CONTEXT, "continuations": ["{{ sol1 }}", "{{ sol2 }}"]}},
    "scorers": {"acc": {"type": "likelihood", "target": "{{ label }}"}},
}
ROWS = (1, 5, 27)  # short ones, since each token takes a decoding step
# From the same kind of pass. Tokens end inside both characters of the first.
OTHER_TEXTS = [
    {"start": "Tokyo is written", "end": "東京", "logprob": -12.164, "greedy": 0},
    {"start": "", "end": "Hello there", "logprob": -16.243, "greedy": 0},
    {"start": "The capital of France is", "end": "Paris", "logprob": -0.756, "greedy": 1},
]


@pytest.fixture(params=["embedded", "llama-server"])
def model(request, lab, monkeypatch):
    if request.param == "embedded":
        yield f"local/{MODEL}"
        return
    monkeypatch.setenv("LLAMA_KEY", KEY)
    with serving(fetch(MODEL, in_float16(identify(MODEL)))) as url:
        # Under a name that does not say what kind of server it is.
        lab.providers["mine"] = {"base_url": url, "api_key_env": "LLAMA_KEY", "concurrency": 1}
        yield "mine/smol"


def test_likelihoods_are_within_a_tenth_of_a_nat(lab, public_data, model):
    lines = (public_data / "piqa" / "smollm2-135m-instruct-logprobs.jsonl").read_text().splitlines()
    rows = [json.loads(lines[number]) for number in ROWS]
    lab.sweep(rows, task=TASK, models=[model])
    results = list(lab.run().rows())
    assert len(results) == len(rows)
    for row in results:
        known, scored = row["data"], row["messages"][1:]
        assert row["likelihoods"] == pytest.approx(known["logprob"], abs=0.1)
        assert [each["tokens"] for each in scored] == list(map(len, known["continuation_tokens"]))
        assert [each["greedy"] for each in scored] == known["greedy"]


def test_a_split_character_an_empty_context_and_a_greedy_word(lab, model):
    task = {
        "prompts": {"rank": {"context": "{{ start }}", "continuations": "{{ end }}"}},
        "scorers": {"greedy": {"type": "likelihood", "target": 0, "greedy": True}},
    }
    lab.sweep(OTHER_TEXTS, task=task, models=[model])
    rows = sorted(lab.run().rows(), key=lambda row: row["row"])
    for row, known in zip(rows, OTHER_TEXTS, strict=True):
        assert row["likelihoods"] == pytest.approx([known["logprob"]], abs=0.1), row["error"]
        assert row["scores"]["greedy"]["value"] == known["greedy"]


def test_a_sweep_of_both_kinds_generates_with_the_weights_that_it_always_had(lab):
    task = {
        "prompts": {"raw": {"completion": "The capital of France is"}},
        "params": {"temperature": 0, "max_tokens": 1},
        "scorers": {"exact": {"type": "exact", "target": "Paris"}},
    }
    shared = {"data": "rows.jsonl"}
    tasks = [task | shared | {"name": "write"}, TASK | shared | {"name": "choose"}]
    row = {"goal": "Say yes.", "sol1": "Yes", "sol2": "Cheese", "label": 0}
    lab.sweep([row], tasks=tasks, models=[f"local/{MODEL}"])
    assert [row["reply"] for row in lab.run().rows()] == [" Paris", "Yes"]
    identity = identify(MODEL)
    assert {line["task"]: line["revision"] for line in lab.log()} == {
        "write": identity,
        "choose": in_float16(identity),
    }
