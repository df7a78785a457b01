import json

import pytest

import evaluator
from evaluator.engine import warming
from evaluator.fake import Answer, Fault
from tests.engine.helpers import until
from tests.lab import right_answer
from tests.solvers.test_agent import doubling

RULES = "Follow this rule, and then the next.\n" * 200  # about 1,850 tokens
LONG = RULES + "Say {{ n }}"
PRICE = {"input": 10, "output": 50, "cached": 1, "cache_written": 12.5}
CLAUDE = "anthropic/claude-x"


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    for name in ("ANTHROPIC", "OPENAI", "OPENROUTER"):
        monkeypatch.setenv(f"{name}_API_KEY", "test-key")


@pytest.fixture
def endless_hold(monkeypatch):
    """Only a reply or failures end the wait, so that nothing depends on the machine's speed."""
    monkeypatch.setattr(warming, "LEAST_HOLD", 3600)
    monkeypatch.setattr(warming, "_LONGEST_HOLD", 3600)


def set_up(lab, rows=12, task=None, model=CLAUDE, api="anthropic", settings=None, **fields):
    name = model.partition("/")[0]
    fake = lab.provider(name, lambda r: lab.script(r), api=api, settings=settings, latency=0.005)
    fields = {"models": [model], "prices": {model: PRICE}, "params": {"max_tokens": 5}} | fields
    lab.sweep(rows, task={"prompts": {"long": LONG}} | (task or {}), **fields)
    return fake


def is_marked(request):
    return any(mark in json.dumps(request.body) for mark in ("cache_control", "cache_breakpoint"))


def counts(lab):
    """How many stored calls wrote to the cache, and how many read from it."""
    usages = [line.get("usage", {}) for line in lab.log()]
    return tuple(
        sum(bool(each.get(kind)) for each in usages) for kind in ("cache_written", "cached")
    )


def plan(lab, **options):
    return evaluator.plan(lab.folder / "sweep.yaml", out=lab.out, **options)


SHAPES = {
    "one message": LONG,
    "system": {"messages": [{"role": "system", "content": RULES}, "USER"]},
    "inside a second system": {
        "messages": [
            {"role": "developer", "content": "Be brief."},
            {"role": "system", "content": RULES + "Mind {{ n }}"},
            "USER",
        ]
    },
    "turns": {"messages": [{"role": "system", "content": "Be brief."}, "USER"]}
    | {"example_reply": "{{ n }}"},
}


@pytest.mark.usefixtures("endless_hold")
@pytest.mark.parametrize(
    ("model", "api", "shape"),
    [
        *((CLAUDE, "anthropic", shape) for shape in SHAPES),  # it keeps system messages apart
        ("openai/gpt-5.6", "openai", "inside a second system"),
        ("openai/gpt-5.6", "openai", "turns"),
        ("openai/gpt-6", "responses", "system"),
        ("openai/gpt-6", "responses", "turns"),
        ("openrouter/anthropic/claude-x", "openai", "one message"),
    ],
)
def test_one_call_writes_the_prefix_and_no_text_or_key_changes(lab, model, api, shape):
    user = json.dumps({"role": "user", "content": "Say {{ n }}{{ note }}"})
    task = {"prompts": {"p": json.loads(json.dumps(SHAPES[shape]).replace('"USER"', user))}}
    if shape == "turns":
        lab.rows([{"n": 100 + n, "note": " please" * 150} for n in range(8)], "solved.jsonl")
        task["examples"] = {"data": "solved.jsonl", "count": 8}
    rows, sent, keys = [{"n": n, "note": "."} for n in range(12)], [], []
    for setting in (False, None):
        lab.out = lab.folder / f"runs/{setting}"
        fake = set_up(lab, rows, task, model, api, {"prompt_cache": setting})
        lab.run()
        assert counts(lab) == ((0, 0) if setting is False else (1, 11))
        sent.append(sorted(json.dumps(request.messages) for request in fake.requests))
        keys.append({line["key"] for line in lab.log()})
    assert sent[0] == sent[1]
    assert keys[0] == keys[1]


@pytest.mark.usefixtures("endless_hold")
def test_each_prompt_each_subject_and_a_judges_rubric_has_its_own_prefix(lab):
    judge = {"type": "judge", "model": CLAUDE, "labels": {"yes": 1, "no": 0}}
    judge["prompt"] = "Judge by these.\n" + RULES + "Reply: {{ reply }}\nWanted: {{ n }}"
    lab.script = lambda r: '{"verdict": "yes"}' if r.prompt.startswith("Judge") else right_answer(r)
    rows = [{"n": n, "subject": "abc"[n % 3]} for n in range(12)]
    prompts = {"long": LONG, "by subject": "On {{ subject }}:\n" + LONG}
    set_up(lab, rows, {"prompts": prompts, "scorers": {"judged": judge}})
    lab.run()
    assert counts(lab) == (1 + 3 + 1, 11 + 9 + 11)


@pytest.mark.parametrize(
    "case",
    [
        {"task": {"prompts": {"short": RULES[:3000] + "Say {{ n }}"}}},
        {"task": {"prompts": {"shared too late": "Say {{ n }}\n" + RULES}}},
        {"model": "anthropic/claude-haiku-4-5"},  # whose minimum is higher
        {"rows": 1},
        {"rows": 3, "prices": {CLAUDE: PRICE | {"cache_written": 30}}},
        {"prices": {CLAUDE: {"input": 10, "output": 50}}, "budget_usd": 100},
        {"model": "gateway/claude-x"},
        {"model": "openai/gpt-4o", "api": "openai"},
    ],
)
def test_nothing_is_marked_where_that_would_not_pay_or_may_be_refused(lab, case):
    fake = set_up(lab, **case)
    lab.run()
    assert fake.requests
    assert not any(map(is_marked, fake.requests))


def test_a_declared_endpoint_can_ask_for_marks(lab):
    fake = set_up(lab, model="gateway/claude-x", settings={"prompt_cache": True})
    lab.run()
    assert [is_marked(request) for request in fake.requests] == [True] * 12


def test_the_last_missing_call_is_not_marked(lab):
    fake = set_up(lab)
    lab.run(limit=11)
    lab.run()
    assert [is_marked(request) for request in fake.requests] == [True] * 11 + [False]


def first_call_waits_for(lab, others, fake):
    """Leave the first long call without a reply until so many other calls have had theirs."""
    first = []

    async def script(request):
        if len(request.prompt) > 1000 and not first:
            first.append(request)
            await until(lambda: fake.answered >= others)
        return right_answer(request)

    lab.script = script


def test_a_warming_call_that_hangs_does_not_keep_the_others(lab, monkeypatch):
    monkeypatch.setattr(warming, "LEAST_HOLD", 0.1)
    first_call_waits_for(lab, 11, set_up(lab))
    lab.run()
    assert sum(counts(lab)) == 12


@pytest.mark.usefixtures("endless_hold")
def test_short_prompts_pass_the_calls_that_wait(lab):
    prompts = {"long": LONG, "short": "Say {{ n }}"}
    fake = set_up(lab, 100, {"prompts": prompts}, settings={"concurrency": 2})
    first_call_waits_for(lab, 100, fake)
    lab.run()
    assert counts(lab) == (1, 99)


@pytest.mark.usefixtures("endless_hold")
def test_another_call_warms_the_cache_in_place_of_one_that_fails(lab):
    fake = set_up(lab)
    lab.script = lambda r: Fault(400, "too long") if fake.calls == 1 else right_answer(r)
    lab.run()
    assert counts(lab) == (1, 10)


@pytest.mark.usefixtures("endless_hold")
def test_a_bad_key_ends_the_run_although_calls_wait(lab):
    fake = set_up(lab, 200)
    lab.script = lambda _: Fault(401)
    assert not lab.run().complete
    assert fake.calls < 5


@pytest.mark.usefixtures("endless_hold")
@pytest.mark.parametrize(("price", "waits"), [(10, True), (0.01, False)])
def test_a_cache_that_needs_no_mark_is_warmed_only_if_that_pays(lab, price, waits):
    prices = {"openai/gpt-4o": {"input": price, "output": 0, "cached": price / 2}}
    fake = set_up(lab, model="openai/gpt-4o", api="openai", prices=prices)
    answered_before = []

    async def script(request):
        answered_before.append(fake.answered)
        await until(lambda: waits or fake.calls >= 2)
        return Answer(right_answer(request), delay=0.1)

    lab.script = script
    lab.run()
    assert (answered_before.count(0) == 1) == waits


@pytest.mark.usefixtures("endless_hold")
def test_the_plan_and_the_report_show_what_is_saved(lab):
    set_up(lab, 50)
    preview = plan(lab)
    run = lab.run()
    totals = run.report().to_json()["run"]
    usages = [line["usage"] for line in lab.log()]
    full_price = sum(each["input"] * 10 + each["output"] * 50 for each in usages) / 1e6
    saved = totals["prompt_cache"]["saved_usd"]
    assert saved == pytest.approx(full_price - totals["cost_usd"])
    assert saved > 0.8 * full_price
    assert preview.to_json()["prompt_cache"] == pytest.approx(totals["prompt_cache"], rel=0.01)
    assert preview.cost_usd[0] == pytest.approx(totals["cost_usd"], rel=0.02)
    assert preview.cost_usd[1] > 1.2 * full_price  # if every call wrote
    assert "takes $0.81 off the low end" in " ".join(preview.to_text().split())
    assert "which saved $0.81." in " ".join(str(run.report()).split())


def test_a_price_without_cache_rates_leaves_the_saving_unknown(lab):
    set_up(lab, prices={CLAUDE: {"input": 10, "output": 50}})
    assert "Add `cached` and `cache_written`" in " ".join(plan(lab).to_text().split())
    cache = lab.run().report().to_json()["run"]["prompt_cache"]
    assert cache["read_tokens"] > 0
    assert cache["saved_usd"] is None


def test_a_budget_holds_if_every_call_writes_a_token_for_each_byte(lab):
    set_up(lab, 40, budget_usd=0.45, settings={"concurrency": 40})
    lab.script = lambda r: Answer(right_answer(r), cache_written=len(r.prompt))
    lab.run()
    assert 0.35 < sum(line["cost_usd"] for line in lab.log()) <= 0.45


@pytest.mark.parametrize(("rows", "marked"), [(40, True), (3, False)])
def test_a_batch_is_marked_if_a_few_hits_repay_the_writes(lab, rows, marked):
    fake = set_up(lab, rows)
    totals = lab.run(batch=True).report().to_json()["run"]
    assert [is_marked(request) for request in fake.requests] == [marked] * rows
    full_price = sum(line["usage"]["input"] * 5 + 25 for line in lab.log()) / 1e6
    assert totals["prompt_cache"]["saved_usd"] == pytest.approx(full_price - totals["cost_usd"])


def run_agent(lab, batch=False, **fields):
    """Run one row of four turns, whose prompt is long. Return the usage of each."""

    def double(n: int) -> int:
        return 2 * n

    fake, lab.script = set_up(lab, 1, **fields), doubling(4)
    sweep = json.loads((lab.folder / "sweep.yaml").read_text())
    sweep["tasks"][0]["tools"] = [double]
    assert evaluator.run(sweep, out=lab.out, batch=batch, progress=False).complete
    return fake, [line["usage"] for line in lab.log()]


@pytest.mark.parametrize(
    ("model", "api"), [(CLAUDE, "anthropic"), ("openrouter/anthropic/claude-x", "openai")]
)
def test_each_turn_of_an_agent_reads_the_turn_before_from_the_cache(lab, model, api):
    fake, usages = run_agent(lab, model=model, api=api)
    read = [each.get("cached", 0) for each in usages]
    known = [each.get("cached", 0) + each["cache_written"] for each in usages]
    assert read == [0, *known[:3]]
    assert known[0] > 1800

    lab.out = lab.folder / "unmarked"
    plain, _ = run_agent(lab, model=model, api=api, settings={"prompt_cache": False})
    assert not any(map(is_marked, plain.requests))
    assert [each.messages for each in plain.requests] == [each.messages for each in fake.requests]


@pytest.mark.parametrize(
    "case",
    [
        {"batch": True},
        {"prices": {CLAUDE: {"input": 10, "output": 50}}, "budget_usd": 100},
        {"model": "openai/gpt-4o", "api": "openai"},
    ],
)
def test_an_agents_turns_are_not_marked_where_that_could_not_help_or_be_counted(lab, case):
    fake, _ = run_agent(lab, **case)
    assert not any(map(is_marked, fake.requests))
