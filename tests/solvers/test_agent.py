import datetime
import json
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

import evaluator
from evaluator import InputError
from evaluator.fake import Answer, Fault
from tests.lab import number_in, wait_until

TOOLS = '''
import os, pathlib, time

def double(n: int) -> int:
    """Double a number."""
    with open(pathlib.Path(__file__).with_name("calls.txt"), "a") as calls:
        print(n, file=calls)
    return 2 * n

def secret(row) -> str:
    return row["secret"]

def meet(me: str, other: str) -> str:
    pathlib.Path(__file__).with_name(me).touch()
    while not pathlib.Path(__file__).with_name(other).exists():
        time.sleep(0.01)
    return "met"

def crash() -> str:
    os._exit(1)

def hang() -> str:
    time.sleep(60)
'''
WEATHER = {"name": "sky.weather", "parameters": {"properties": {"city": {"type": "string"}}}}


def call(name, **arguments):
    return {"name": name, "arguments": arguments}


def results(request):
    return [message for message in request.messages if message["role"] == "tool"]


def doubling(turns):
    """Doubles the row's number on each turn but the last, and then says the result."""

    def script(request):
        done = results(request)
        n = int(done[-1]["content"]) if done else number_in(request)
        if len(done) == turns - 1:
            return str(n)
        return Answer(reasoning=f"Double {n}.", tool_calls=[call("double", n=n)])

    return script


def calling(*calls):
    """Makes these calls in one turn, and then says their results."""
    return lambda request: (
        "|".join(each["content"] for each in results(request)) or Answer(tool_calls=calls)
    )


def double(n: int) -> int:
    return 2 * n


def with_callables(lab, rows=1, *, provider="lab", sweep=None, **task):
    """A sweep whose tools can be callables, which spares each test a worker process."""
    lab.sweep(rows, models=[f"{provider}/m"], **sweep or {})
    written = json.loads((lab.folder / "sweep.yaml").read_text())
    written["tasks"][0] |= {"data": str(lab.folder / "rows.jsonl"), **task}
    return written


def run(lab, rows=1, **fields):
    return evaluator.run(with_callables(lab, rows, **fields), out=lab.out, progress=False)


def tool_calls_run(lab):
    return (lab.folder / "calls.txt").read_text().split()


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["openai", "responses", "anthropic", "gemini"])
def test_an_agent_goes_on_until_it_answers(lab, api, stream):
    fake = lab.provider("own", doubling(3), api=api, settings={"stream": stream})
    target = {"accuracy": {"type": "exact", "target": "{{ n * 4 }}"}}
    done = run(lab, 3, provider="own", tools=[double], scorers=target)
    row = list(done.rows())[2]
    assert [m["role"] for m in row["transcript"]] == [
        "user",
        *["assistant", "tool"] * 2,
        "assistant",
    ]
    assert [(each["name"], each["arguments"]) for each in row["tool_calls"]] == [
        ("double", {"n": 2}),
        ("double", {"n": 4}),
    ]
    assert (done.report().to_json()["results"][0]["estimate"], fake.calls) == (1, 9)


def test_a_kill_at_one_turn_resumes_there_and_runs_no_finished_tool_again(lab):
    (lab.folder / "tools.py").write_text(TOOLS)
    lab.sweep([{"n": 1}], task={"tools": ["tools.py:double"]})
    script = doubling(10)
    lab.script = lambda request: Fault.hang() if len(results(request)) == 6 else script(request)
    process = lab.start("run", "sweep.yaml")
    wait_until(lambda: lab.fake.calls == 7)
    process.kill()
    process.wait()
    [row] = evaluator.load(lab.out).rows()
    assert (row["reply"], len(row["transcript"])) == (None, 13)
    lab.script = script
    assert lab.new_calls() == 4
    assert tool_calls_run(lab) == [str(2**n) for n in range(9)]

    # An edit runs the tools again, and the same results need no new turn.
    (lab.folder / "tools.py").write_text("# edited\n" + TOOLS)
    assert (lab.new_calls(), len(tool_calls_run(lab))) == (0, 18)
    (lab.folder / "tools.py").unlink()
    assert next(evaluator.load(lab.out).rows())["reply"] == "512"


def test_calls_of_one_turn_run_side_by_side(lab):
    (lab.folder / "tools.py").write_text(TOOLS)
    lab.script = calling(call("meet", me="a", other="b"), call("meet", me="b", other="a"))
    lab.sweep(1, task={"tools": [{"function": "tools.py:meet", "timeout": 60}]})
    assert [row["reply"] for row in lab.run().rows()] == ["met|met"]


def test_a_crash_or_a_hang_is_a_result_that_stands_on_resume(lab):
    (lab.folder / "tools.py").write_text(TOOLS)
    tools = ["tools.py:crash", {"function": "tools.py:hang", "timeout": 0.2}, "tools.py:secret"]
    lab.sweep([{"n": 1, "secret": "s3"}], task={"tools": tools})
    lab.script = calling(call("crash"), call("hang"), call("secret"))
    [row] = lab.run().rows()
    crashed, hung, secret = row["reply"].split("|")
    assert "ended its process" in crashed and "took over 0.2 s" in hung and secret == "s3"
    assert lab.fake.requests[0].tools[2]["parameters"]["properties"] == {}
    lines = list(lab.out.glob("scores/*"))
    assert (lab.new_calls(), list(lab.out.glob("scores/*"))) == (0, lines)


def test_the_models_mistakes_and_a_tools_exception_go_back_as_results(lab):
    def divide(n: int) -> float:
        return 1 / n

    bad_json = {"name": "divide", "arguments": '{"n": '}
    calls = [call("divid"), call("divide", n="x"), call("divide", m=1), bad_json]
    lab.script = calling(*calls, call("divide", n=0), call("divide", n="2"))
    done = run(lab, tools=[divide])
    [row] = done.rows()
    unknown, wrong_type, wrong_name, unreadable, raised, right = row["reply"].split("|")
    assert unknown == 'Error: there is no tool "divid". Tools: divide.'
    assert "n: Input should be a valid integer" in wrong_type
    assert "n: Field required" in wrong_name and "m: Extra" in wrong_name
    assert "not a JSON object" in unreadable
    assert (raised, right) == ("Error: ZeroDivisionError: division by zero", "0.5")
    [result] = done.report().to_json()["results"]
    means = {name: each["estimate"] for name, each in result["per_row"].items()}
    assert means == {"turns": 2, "tool_calls": 6, "tool_errors": 5}
    assert "Tool errors" in done.report().to_text()


class Place(BaseModel):
    city: str


def test_annotations_give_the_declaration_and_the_types_of_the_arguments(lab):
    async def book(
        place: Place,
        day: Annotated[datetime.date, Field(description="Of arrival")],
        json: Literal["a", "b"] = "a",
    ) -> dict:
        """Book a room."""
        return {"in": place.city, "weekday": day.weekday(), "json": json}

    lab.script = calling(call("book", place={"city": "Oslo"}, day="2026-01-05"))
    [row] = run(lab, tools=[book]).rows()
    assert json.loads(row["reply"]) == {"in": "Oslo", "weekday": 0, "json": "a"}
    [tool] = lab.fake.requests[0].tools
    assert (tool["name"], tool["description"]) == ("book", "Book a room.")
    assert tool["parameters"]["required"] == ["place", "day"]
    assert tool["parameters"]["properties"]["day"]["description"] == "Of arrival"


def bare(n):
    pass


def starred(*numbers: int):
    pass


def opaque(lock: type(iter([]))):
    pass


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ([bare], 'tool bare give no JSON Schema: "n" has no annotation'),
        ([starred], "cannot be passed by a name"),
        ([opaque], "tool opaque give no JSON Schema"),
        ([lambda: 1], "has no name"),
        ([double, {"name": "double"}], 'two tools that are sent as "double"'),
        ([{"name": "f", "parameters": {"type": "dict"}}], "no JSON Schema of an object"),
        ("{{ n }}", "rows.jsonl:1.*needs a list of tools"),
        ("{{ functions }}", 'needs "functions"'),
        (["absent.py:f"], "there is no file"),
    ],
)
def test_a_bad_tool_is_refused_before_any_call(lab, tools, message):
    with pytest.raises(InputError, match=message):
        run(lab, tools=tools)
    assert lab.fake.calls == 0


def test_a_choice_of_a_tool_that_is_not_offered_is_refused_before_any_call(lab):
    with pytest.raises(InputError, match="triple"):
        run(lab, tools=[double], params={"tool_choice": "triple"})
    assert lab.fake.calls == 0


def test_a_key_that_is_echoed_in_a_tool_call_is_not_stored(lab, monkeypatch):
    monkeypatch.setenv("OWN_KEY", key := "sk-" + "7" * 30)
    call_with_key = Answer(reasoning="So.", tool_calls=[call("send", to=key)])
    settings = {"api_key_env": "OWN_KEY"}
    lab.provider("own", lambda request: call_with_key, api="responses", settings=settings)
    run(lab, provider="own", tools=[{"name": "send"}])
    [line] = lab.log()
    assert line["tool_calls"][0]["name"] == "send" and key not in json.dumps(line)


def test_running_out_of_turns_is_truncated_whatever_the_last_turn_says(lab):
    file = lab.folder / "ran"

    def note() -> None:
        with file.open("a") as ran:
            ran.write(".")

    lab.script = lambda request: Answer("0", tool_calls=[call("note")])
    [row] = run(lab, tools=[note], max_turns=3).rows()
    score = row["scores"]["accuracy"]
    assert (score["status"], lab.fake.calls) == ("truncated", 3)
    assert "max_turns" in score["note"]
    assert file.read_text() == ".."


def test_calls_in_a_turn_that_reached_the_cap_are_not_run(lab):
    lab.script = lambda request: Answer(finish="length", tool_calls=[call("double", n=1)])
    [row] = run(lab, tools=[double]).rows()
    assert (row["scores"]["accuracy"]["status"], len(row["transcript"])) == ("truncated", 2)


def test_a_conversation_keeps_the_tool_turns_of_its_earlier_answers(lab):
    lab.script = lambda request: (
        request.messages[-1]["content"]
        if request.messages[-1]["role"] == "tool"
        else Answer(tool_calls=[call("double", n=number_in(request))])
    )
    [row] = run(lab, tools=[double], prompts={"talk": {"turns": ["Try 3", "Try 5"]}}).rows()
    assert [m["content"] for m in row["transcript"]] == [
        "Try 3",
        "",
        "6",
        "6",
        "Try 5",
        "",
        "10",
        "10",
    ]


def test_judges_and_python_scorers_see_the_transcript(lab):
    judge = lab.provider("judge", lambda request: '{"verdict": "good"}')
    lab.script = doubling(2)
    scorers = {
        "turns": lambda row, reply, messages: len(messages),
        "default": lambda row, reply, threshold=7: threshold,
        "judged": {
            "type": "judge",
            "model": "judge/j",
            "prompt": "{{ transcript }}",
            "labels": {"good": 1, "bad": 0},
        },
    }
    [row] = run(lab, [{"n": 4}], tools=[double], scorers=scorers).rows()
    assert [score["value"] for score in row["scores"].values()] == [4, 7, 1]
    assert judge.requests[0].prompt == (
        '[user]\nSay 4\n\n[tool call]\ndouble({"n":4})\n\n[returned]\n8\n\n[assistant]\n8'
    )


def test_the_plan_bounds_an_agents_calls_and_cost_and_the_budget_holds(lab):
    lab.script = doubling(4)
    fields = {"prices": {"lab/m": {"input": 100, "output": 100}}, "params": {"max_tokens": 40}}
    sweep = with_callables(lab, 20, sweep=fields, tools=[double], max_turns=5)
    plan = evaluator.plan(sweep, out=lab.out)
    assert (plan.to_json()["calls_at_least"], plan.calls) == (20, 100)
    stopped = evaluator.run(sweep, out=lab.out, progress=False, budget_usd=0.5)
    assert not stopped.complete and 0 < stopped.report().to_json()["run"]["cost_usd"] <= 0.5
    done = evaluator.run(sweep, out=lab.out, progress=False)
    assert done.complete and lab.fake.calls == 80
    assert done.report().to_json()["run"]["cost_usd"] <= plan.cost_usd[1]
    assert evaluator.plan(sweep, out=lab.out).calls == 0


def test_an_agent_runs_in_batches_a_round_a_turn(lab):
    lab.script = doubling(3)
    sweep = with_callables(lab, 4, sweep={"lab": {"batch": True}}, tools=[double])
    batched = evaluator.run(sweep, out=lab.out, progress=False, batch=True)
    assert [row["reply"] for row in batched.rows()] == ["0", "4", "8", "12"]
    assert {line["cost_basis"] for line in lab.log()} == {"batch"}


def test_declared_tools_give_one_turn_under_their_own_names(lab):
    lab.script = lambda request: Answer(tool_calls=[call(request.tools[0]["name"], city="Oslo")])
    wanted = [call("sky.weather", city="Oslo")]
    rows = [
        {"n": 0, "functions": [WEATHER], "calls": wanted},
        {"n": 1, "functions": json.dumps([{"type": "function", "function": WEATHER}]), "calls": []},
    ]
    scorers = {"calls": {"type": "tool_calls", "target": "{{ calls }}"}}
    done = run(lab, rows, tools="{{ functions }}", scorers=scorers)
    assert [row["scores"]["calls"]["value"] for row in done.rows()] == [1, 0]
    assert next(done.rows())["tool_calls"][0]["name"] == "sky.weather"
    assert [each.tools[0]["name"] for each in lab.fake.requests] == ["sky_weather"] * 2


def test_a_call_to_a_declared_tool_ends_an_agents_row(lab):
    lab.script = lambda request: Answer(
        tool_calls=[call("submit", n=2) if results(request) else call("double", n=1)]
    )
    target = [call("double", n=1.0), call("submit", n="{{ n }}")]
    scorers = {"calls": {"type": "tool_calls", "target": target, "ordered": True}}
    [row] = run(lab, [{"n": 2}], tools=[double, {"name": "submit"}], scorers=scorers).rows()
    assert (row["scores"]["calls"]["value"], lab.fake.calls) == (1, 2)


def test_calls_match_as_json_each_once(lab):
    cases = [
        ([call("a", x=[1], y=None), call("b")], [1, 1]),
        ([call("b"), call("a", x=[1.0], y=None)], [1, 0]),
        ([call("a", x=[True], y=None), call("b")], [0, 0]),
        ([call("a", x=["1"], y=None), call("b")], [0, 0]),
        ([call("a", x=[1], y=None), call("b"), call("b")], [0, 0]),
        ([], [0, 0]),
    ]
    scorer = {"type": "tool_calls", "target": [call("a", y=None, x=[1]), call("b")]}
    lab.sweep(
        [{"n": n, "made": made} for n, (made, _) in enumerate(cases)],
        task={"scorers": {"any": scorer, "ordered": scorer | {"ordered": True}}},
        models=[{"name": "old", "recorded": "{{ made }}"}],
    )
    found = [[score["value"] for score in row["scores"].values()] for row in lab.run().rows()]
    assert found == [values for _, values in cases]


def test_a_scorer_of_calls_refuses_extract(lab):
    scorer = {"type": "tool_calls", "target": [], "extract": {"json": "calls"}}
    with pytest.raises(InputError, match=r'scorer "calls" reads calls.*Remove `extract`'):
        run(lab, scorers={"calls": scorer})


def test_the_starter_runs_with_no_key_and_shows_each_turn(lab, capsys):
    evaluator.init("agent", lab.folder)
    done = lab.run()
    assert "stand-in/careful beats stand-in/hasty" in done.report().to_text()
    done.show(model="stand-in/careful", limit=1)
    shown = capsys.readouterr().out
    assert 'look_up_order({"number":101})' in shown and '{"product":"lamp","quantity":2}' in shown
