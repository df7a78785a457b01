"""Completions and likelihoods, through whole runs against the fake provider."""

from itertools import pairwise

import pytest

import evaluator
from evaluator.core.errors import InputError
from evaluator.fake import Answer, Fault

KNOWN = {" Oslo": -3.0, " New York": -4.0, " Rome": -0.25, " New Delhi": -9.0}
RANK = {"context": "Q: {{ n }}\nA:", "continuations": "{{ options }}"}
ACC = {"type": "likelihood", "target": "{{ answer }}"}
RAW = {"raw": {"completion": "Say {{ n }}"}}
SERVERS = ["vllm", "together", "llama.cpp"]


def scripted(request):
    return Answer(likelihoods=KNOWN)


def ranking(lab, /, rows=1, *, prompt=None, scorers=None, task=None, **fields):
    if isinstance(rows, int):
        rows = [{"n": n, "options": ["Oslo", "New York"], "answer": 1} for n in range(rows)]
    own = {"prompts": {"rank": RANK | (prompt or {})}, "scorers": scorers or {"acc": ACC}}
    lab.script = scripted
    lab.sweep(rows, task=own | (task or {}), **fields)


def values(row):
    return {name: score["value"] for name, score in row["scores"].items()}


@pytest.mark.parametrize("server", SERVERS)
def test_each_kind_of_server_is_found_out_and_gives_the_same_numbers(lab, server):
    lab.fake.echo = server
    rows = [{"n": 0, "options": ["Oslo", "New York", "New Delhi"], "answer": "New York"}]
    ranking(lab, rows, scorers={"acc": ACC, "norm": ACC | {"normalize": "characters"}})
    [row] = lab.run().rows()
    assert (row["reply"], row["likelihoods"]) == ("Oslo", [-3, -4, -9])
    assert values(row) == {"acc": 0, "norm": 1}
    assert row["earlier_replies"] == []
    assert sorted(line["value"]["tokens"] for line in lab.log()) == [1, 2, 2]
    assert lab.new_calls() == 0


def test_only_a_new_option_is_paid_for_whatever_the_sampling(lab):
    ranking(lab, 3)
    assert evaluator.plan(lab.folder / "sweep.yaml", out=lab.out).to_json()["calls"] == 6
    assert lab.new_calls() == 6
    rows = [{"n": n, "options": ["Rome", "Oslo", "New York"], "answer": 1} for n in range(3)]
    params = {"temperature": 0.7, "max_tokens": 9, "seed": 1, "extra_body": {"top_k": 3}}
    ranking(lab, rows, params=params, repeats=2)
    assert lab.new_calls() == 3


def test_the_added_space_is_not_counted_as_a_character(lab):
    ranking(
        lab,
        [{"n": 0, "options": ["a", "bbb"], "answer": 1}],
        scorers={"norm": ACC | {"normalize": "characters"}},
    )
    lab.script = lambda request: Answer(likelihoods={" a": -1, " bbb": -2.5})
    [row] = lab.run().rows()
    assert values(row) == {"norm": 1}


@pytest.mark.parametrize("server", ["vllm", "llama.cpp"])
@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ({"context": "A: ", "delimiter": ""}, [-3, -4]),  # the context's space moves over
        ({"context": ""}, [-3, -4]),
        ({"context": ["To", "Not to New"], "continuations": "York"}, [-2, -4]),
        ({"context": "A: Ne", "continuations": ["w York", "w Delhi"], "delimiter": ""}, None),
    ],
)
def test_the_boundary_is_at_the_contexts_own_count_of_tokens(lab, server, prompt, expected):
    lab.fake.echo = server
    ranking(lab, prompt=prompt)
    [row] = lab.run().rows()
    if expected is None:  # "New" counts as the context's, which leaves one word
        assert [each["tokens"] for each in row["messages"][1:]] == [1, 1]
    else:
        assert row["likelihoods"] == expected


@pytest.mark.parametrize(
    ("server", "expected"), [("vllm", [0, 1]), ("llama.cpp", [0, 1]), ("together", [None, None])]
)
def test_greedy_asks_whether_the_model_would_write_the_target(lab, server, expected):
    lab.fake.echo = server
    rows = [{"n": 0, "options": word, "answer": 0} for word in ("Oslo", "Rome")]
    ranking(lab, rows, scorers={"acc": ACC | {"greedy": True}})
    rows = sorted(lab.run().rows(), key=lambda row: row["row"])
    assert [values(row)["acc"] for row in rows] == expected


def test_targets_given_as_indexes_are_classes_by_their_text(lab):
    rows = [{"n": n, "options": ["Oslo", "Rome"], "answer": str(int(n > 0))} for n in range(4)]
    ranking(lab, rows, scorers={"acc": ACC | {"metrics": ["macro_f1"]}})
    results = lab.run().report().to_json()["results"]
    assert {each["scorer"]: each["estimate"] for each in results} == pytest.approx(
        {"acc": 0.75, "acc/macro_f1": 3 / 7}
    )


def test_a_python_scorer_finds_the_likelihoods_in_the_transcript(lab):
    (lab.folder / "own.py").write_text(
        "def gap(row, reply, transcript):\n"
        "    return transcript[1]['likelihood'] - transcript[2]['likelihood']\n"
    )
    ranking(lab, scorers={"gap": {"type": "python", "function": "own.py:gap"}})
    assert [values(row) for row in lab.run().rows()] == [{"gap": 1}]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"scorers": {"acc": {"type": "exact", "target": "x"}}}, 'reads text, and prompt "rank"'),
        ({"task": {"prompts": RAW}}, 'needs likelihoods, and prompt "raw" gives text'),
        ({"models": [{"name": "old", "recorded": "{{ n }}"}]}, 'recorded model "old" gives text'),
        ({"task": {"tools": [{"name": "add"}]}}, "takes no tools"),
        ({"prompt": {"continuations": None}}, "give context and continuations together"),
        ({"prompt": {"context": ["a", "b"]}}, "2 contexts and 2 continuations"),
        ({"prompt": {"continuations": "a;b"}}, 'has only "a;b" to choose'),
        ({"prompt": {"continuations": ["a", ""]}}, "rows.jsonl:1.* nothing for continuation 2"),
        ({"scorers": {"acc": ACC | {"target": 2}}}, "rows.jsonl:1.* neither an index from 0 to 1"),
        ({"rows": [{"n": 0, "options": ["1", "2"], "answer": "1"}]}, "target_is"),
        *[
            ({"models": [f"{name}/m"]}, f"{name}/m.* cannot score given `continuations`.* vLLM")
            for name in ("anthropic", "google", "openai", "ollama")
        ],
        ({"lab": {"api": "responses"}}, "Responses API cannot score.*lab.api: openai"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(lab, changes, message):
    ranking(lab, **changes)
    with pytest.raises(InputError, match=message):
        lab.run()
    assert lab.fake.calls == 0


def test_a_server_that_ignores_echo_is_named_after_a_few_calls(lab, caplog):
    lab.fake.echo = "ignored"
    ranking(lab, 50)
    lab.run()
    assert "ignores `echo`" in caplog.text
    assert "vLLM or llama.cpp" in caplog.text
    assert lab.fake.calls < 40
    assert not [line for line in lab.log() if "reply" in line]
    lab.fake.echo = "vllm"
    assert lab.new_calls(limit=2) == 4


def test_a_retry_goes_on_at_the_token_that_failed(lab):
    lab.providers["llamacpp"] = lab.providers["lab"]
    ranking(lab, models=["llamacpp/m"])

    def flaky(request):
        is_faulty = request.prompt.endswith("York") and not request.attempt
        return Fault(503, retry_after=0.01) if is_faulty else scripted(request)

    lab.script = flaky
    [row] = lab.run().rows()
    assert row["likelihoods"] == [-3, -4]
    assert lab.fake.calls == 4 + 3 + 1  # to tokenize, for each token, and the retry


def test_a_quota_counts_every_http_request(lab):
    lab.fake.set_quota(rpm=2400, burst=8)
    lab.providers["llamacpp"] = lab.providers["lab"] | {"rpm": 1800}
    ranking(lab, 4, models=["llamacpp/m"])
    lab.run()
    assert (lab.fake.calls, lab.fake.refused) == (28, 0)


def test_a_budget_holds(lab):
    ranking(lab, 100, budget_usd=1, prices={"lab/m": {"input": 5000, "output": 5000}})
    lab.run()
    assert 0.2 < lab.fake.tokens * 0.005 <= 1
    assert sum(line["cost_usd"] for line in lab.log()) == pytest.approx(lab.fake.tokens * 0.005)


def test_each_replica_is_asked_in_its_own_way(lab):
    other = lab.provider("other", scripted, echo="llama.cpp")
    lab.providers["lab"]["base_url"] = [lab.fake.url(), other.url()]
    ranking(lab, 6)
    assert [row["likelihoods"] for row in lab.run().rows()] == [[-3, -4]] * 6
    assert {each.route for each in lab.fake.requests} == {"completions"}
    assert "tokenize" in {each.route for each in other.requests}


def test_likelihoods_go_live_with_a_notice_under_batch(lab, caplog):
    ranking(lab)
    [row] = lab.run(batch=True).rows()
    assert (row["likelihoods"], lab.fake.batches.created) == ([-3, -4], [])
    assert "likelihoods have no batch route" in caplog.text


@pytest.mark.parametrize("way", ["plain", "streamed", "batch"])
def test_a_completion_is_sent_as_it_is(lab, way):
    lab.script = lambda request: " 1 and so on\nSay 2"
    lab.rows([{"n": 7}], "shots.jsonl")
    task = {
        "prompts": {"raw": RAW["raw"] | {"example_reply": "{{ n }}!"}},
        "examples": {"data": "shots.jsonl", "count": 1},
        "params": {"stop": "\n", "logprobs": 2},
    }
    lab.sweep([{"n": 1}], task=task, lab={"stream": way == "streamed"})
    [row] = lab.run(batch=way == "batch").rows()
    [request] = lab.fake.requests
    assert request.body["prompt"] == "Say 7 7!\n\nSay 1"
    assert [request.body[name] for name in ("stop", "logprobs", "max_tokens")] == [["\n"], 2, 256]
    assert (request.stream, len(lab.fake.batches.created)) == (way == "streamed", way == "batch")
    assert "".join(each["token"] for each in row["logprobs"]) == row["reply"] != ""
    assert {len(each["top"]) for each in row["logprobs"]} == {2}


def test_a_server_that_ignores_logprobs_is_parked_after_a_few_calls(lab, caplog):
    lab.script = lambda request: Answer("1", logprobs=[])
    lab.sweep(100, task={"prompts": RAW}, params={"logprobs": 1})
    assert lab.new_calls() < 40
    assert 'refuses "logprobs"' in caplog.text


def test_a_completion_and_a_chat_of_the_same_text_are_two_calls(lab, caplog):
    lab.sweep(1, task={"prompts": RAW | {"chat": "Say {{ n }}"}}, params={"max_tokens": 256})
    lab.run(batch=True)
    assert {each.path for each in lab.fake.requests} == {"/v1/completions", "/v1/chat/completions"}
    assert "both chats and completions" in caplog.text


def test_the_checkpoints_example_improves_with_each_step(lab):
    evaluator.init("checkpoints", lab.folder)
    report = lab.run().report().to_json()
    scores = {r["model"]: r["estimate"] for r in report["results"] if r["scorer"] == "acc"}
    curve = [scores[f"step-{step}"] for step in (1000, 2000, 4000, 8000)]
    assert all(a <= b for a, b in pairwise(curve))
    assert curve[0] < curve[-1] == 1
