"""A user's own function or HTTP service in place of a model."""

import dataclasses
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import numpy as np
import pytest

import evaluator
from evaluator.core.errors import InputError
from evaluator.store.folder import RunFolder
from evaluator.store.status import RunStatus
from tests.engine.helpers import lane
from tests.lab import wait_until

pytestmark = pytest.mark.usefixtures("short_waits")

TOKEN = "made-up-token-0123456789"
ECHO = """
def answer(prompt):
    with open(__file__ + ".calls", "a") as calls:
        calls.write("x")
    return prompt.split()[-1]
"""


class Service(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"] or 0)) or "null")
        self.server.seen.append((self.path, dict(self.headers), body))
        status, document, *headers = self.server.script(body)
        data = json.dumps(document).encode()
        self.send_response(status)
        for name, value in [("content-length", len(data)), *headers]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST

    def log_message(self, *arguments):
        pass


def echo(body):
    return 200, {"data": {"answer": body["q"].split()[-1]}, "other": "no"}


@pytest.fixture
def service(lab):
    server = lab.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Service))
    server.socket.listen(64)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    lab.callback(server.shutdown)
    server.seen, server.script, server.url = [], echo, f"http://127.0.0.1:{server.server_port}"

    def entry(http=(), **fields):
        usual = {"url": f"{server.url}/ask", "body": {"q": "{{ prompt }}"}, "reply": "data.answer"}
        return {"name": "app", "http": usual | dict(http), **fields}

    server.entry = entry
    return server


def run_callable(lab, function, rows, task=None, **fields):
    lab.sweep(task=task)
    sweep = json.loads((lab.folder / "sweep.yaml").read_text())
    sweep["tasks"][0]["data"] = [{"n": n} for n in range(rows)]
    sweep["models"] = [{"name": "app", "function": function, **fields}]
    return evaluator.run(sweep, out=lab.out, progress=False)


def values(run, scorer="accuracy"):
    return [row["scores"][scorer]["value"] for row in run.rows()]


def stored_text(lab):
    return b"".join(each.read_bytes() for each in lab.out.rglob("*") if each.is_file())


def test_a_function_is_called_again_only_for_what_it_can_see(lab):
    def new_calls(code=ECHO, entry=(), **fields):
        (lab.folder / "app.py").write_text(code)
        (lab.folder / "app.py.calls").write_text("")
        lab.sweep(3, models=[{"name": "a", "function": "app.py:answer", **dict(entry)}], **fields)
        assert set(values(lab.run())) == {1}
        return len((lab.folder / "app.py.calls").read_text())

    assert new_calls() == 3
    assert new_calls(entry={"name": "b", "timeout": 9}, params={"temperature": 1}) == 0
    assert new_calls(ECHO + "EDITED = 1") == 3
    assert new_calls(repeats=2) == 3
    (lab.folder / "app.py").unlink()
    assert values(evaluator.load(lab.out)) == [1] * 6


def test_a_function_gets_what_it_names_and_its_other_outputs_are_stored_as_json(lab):
    @dataclasses.dataclass
    class Passage:
        rank: int

    async def answer(prompt, messages, row):
        found = {"passages": [Passage(row["n"])], "scores": np.array([0.5, np.nan]), "odd": 2j}
        return {"text": f"{prompt}/{len(messages)}", "kind": Passage.__init__.__code__, **found}

    task = {"prompts": {"talk": {"turns": ["a {{ n }}", "b"]}}}
    rows = list(run_callable(lab, answer, 2, task).rows())
    assert [(row["earlier_replies"], row["reply"]) for row in rows] == [
        (["a 0/1"], "b/3"),
        (["a 1/1"], "b/3"),
    ]
    assert {(row["cost_usd"], row["tokens"]["input"]) for row in rows} == {(None, None)}
    output = lab.log()[-1]["value"]
    assert output["scores"] == [0.5, None]
    assert output["passages"] in ([{"rank": 0}], [{"rank": 1}])
    assert output["kind"].startswith("<code object")


def test_a_function_that_always_raises_is_named_after_a_few_calls(lab, caplog):
    def broken(prompt):
        raise KeyError("index")

    run_callable(lab, broken, 500)
    assert re.search(r"app is parked: on row \w+ .* KeyError: 'index' \(test_app", caplog.text)
    assert (lab.out / "events.jsonl").read_text().count('"retry"') < 40
    assert not any(line["error"]["final"] for line in lab.log())


def test_rows_that_raise_fail_alone(lab, caplog):
    def picky(prompt, row):
        return str(row["n"] // (row["n"] % 2))

    assert values(run_callable(lab, picky, 40, max_retries=1, concurrency=4)) == [None, 1] * 20
    assert "parked" not in caplog.text


def test_a_function_that_returns_no_text_is_told_what_to_return(lab, caplog):
    run_callable(lab, lambda prompt: {"answer": "1"}, 50)
    assert "returned {'answer': '1'}, and must return text" in caplog.text
    assert not any(line["error"]["final"] for line in lab.log())


def test_a_function_that_cannot_be_called_is_refused_before_any_call(lab):
    with pytest.raises(InputError, match=r'model "app".*\'context\''):
        run_callable(lab, lambda prompt, context: "", 1)


def test_a_prompt_that_a_function_gets_only_part_of_is_named(lab, caplog):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "{{ n }}"}]
    run_callable(lab, lambda prompt: prompt, 1, {"prompts": {"p": {"messages": messages}}})
    assert "Give its function a parameter `messages`" in caplog.text


def test_a_rows_text_stays_a_value_and_secrets_stay_out(lab, service, monkeypatch):
    monkeypatch.setenv("APP_TOKEN", TOKEN)
    text = 'a/b?c&d=" ${APP_TOKEN} {{ n }}\né'
    service.script = lambda body: (200, {"data": {"answer": f"I got {body['key']}"}})
    http = {
        "url": service.url + "/ask/{{ text }}?api_key=written-secret&t=${APP_TOKEN}",
        "headers": {"Authorization": "Bearer ${APP_TOKEN}", "X-Team": "written-header"},
        "body": {
            "n": "{{ n }}",
            "in": ["<{{ text }}>"],
            "m": "{{ messages }}",
            "key": "${APP_TOKEN}",
        },
    }
    lab.sweep([{"n": 7, "text": text}], models=[service.entry(http)])
    lab.run()
    [(path, headers, body)] = service.seen
    _, _, own = path.split("/")
    assert unquote(own.split("?")[0]) == text
    assert own.endswith(f"?api_key=written-secret&t={TOKEN}")
    assert headers["Authorization"] == f"Bearer {TOKEN}"
    messages = [{"role": "user", "content": "Say 7"}]
    assert body == {"n": 7, "in": [f"<{text}>"], "m": messages, "key": TOKEN}
    assert not re.search(f"{TOKEN}|written-".encode(), stored_text(lab))
    monkeypatch.delenv("APP_TOKEN")
    assert [row["reply"] for row in evaluator.load(lab.out).rows()] == ["I got [redacted]"]
    lab.run()
    assert len(service.seen) == 1


def test_a_new_reply_path_needs_no_call_and_a_new_revision_does(lab, service):
    lab.sweep(2, models=[service.entry({"reply": "other"})])
    assert values(lab.run()) == [0, 0]
    lab.sweep(models=[service.entry()])
    assert (values(lab.run()), len(service.seen)) == ([1, 1], 2)
    lab.sweep(models=[service.entry(revision="2")])
    assert (values(lab.run()), len(service.seen)) == ([1, 1], 4)


@pytest.mark.parametrize(
    ("response", "said"),
    [
        ((200, {"result": "x"}), '"data.answer" finds nothing in the response, {"result":"x"}'),
        (
            (401, {"error": f"bad {TOKEN}"}),
            'bad [redacted]"}. Check its `headers`, and the value of T',
        ),
        ((422, {"detail": "no question"}), 'no question"}. Check its `body`'),
        ((500, "oops"), 'HTTP 500: "oops"'),
    ],
)
def test_a_service_that_fails_every_row_is_parked_and_can_be_resumed(
    lab, service, caplog, monkeypatch, response, said
):
    monkeypatch.setenv("T", TOKEN)
    service.script = lambda body: response
    lab.sweep(50, models=[service.entry({"headers": {"X-T": "${T}"}}, concurrency=2)])
    lab.run()
    assert said in caplog.text
    assert len(service.seen) < 45
    service.script = echo
    assert values(lab.run()) == [1] * 50


def test_a_429_and_a_timeout_are_retried(lab, service):
    def script(body):
        if len(service.seen) == 1:
            return 429, "later", ("retry-after", "0.01")
        wait_until(lambda: len(service.seen) > 2)
        return echo(body)

    service.script, service.handle_error = script, lambda *_: None
    lab.sweep(1, models=[service.entry(timeout=0.2, max_retries=20)])
    assert values(lab.run()) == [1]
    assert lane(lab, "app").errors.keys() == {"rate_limit", "timeout"}


def test_the_plan_counts_and_prices_it_and_the_budget_holds(lab, service):
    judge = {
        "type": "judge",
        "model": "lab/j",
        "prompt": "{{ reply }}",
        "labels": {"yes": 1, "no": 0},
    }
    lab.script = lambda request: '{"verdict": "yes"}'
    lab.sweep(10, models=[service.entry(cost_usd=0.1)], task={"scorers": {"good": judge}})
    plan = evaluator.plan(lab.folder / "sweep.yaml", out=lab.out)
    assert (plan.calls, plan.to_json()["judge_calls"]) == (20, 10)
    assert plan.to_json()["models"][-1]["cost_usd"] == [1, 1]
    assert re.search(r"app +10 +0 +unknown +unknown +\$1", plan.to_text())
    assert values(lab.run(limit=2), "good") == [1, 1]
    lab.sweep(models=[service.entry(cost_usd=0.1)], budget_usd=0.55)
    lab.run()
    assert len(service.seen) == 5


def test_a_budget_says_what_it_does_not_cover(lab, service, caplog):
    lab.sweep(3, models=[service.entry()], budget_usd=0.01)
    assert values(lab.run(batch=True)) == [1] * 3
    assert "The budget does not cover app" in caplog.text


def test_early_stopping_saves_calls(lab, service):
    wrong = service.entry({"body": {"q": "{{ prompt }} no"}}, name="wrong")
    lab.sweep(300, models=[service.entry(), wrong], early_stop=True)
    lab.run()
    assert 0 < len(service.seen) < 300


def test_entries_that_make_the_same_calls_share_them(lab, service):
    lab.sweep(3, models=[service.entry(), service.entry({"reply": "other"}, name="b")])
    assert (values(lab.run()), len(service.seen)) == ([1, 0] * 3, 3)
    lab.sweep(models=[service.entry(), service.entry({"headers": {"X": "b"}}, name="b")])
    with pytest.raises(InputError, match="differ only in headers"):
        lab.run()


@pytest.mark.parametrize(
    ("http", "said"),
    [
        ({"body": {"q": "{{ extra }}"}}, r'sweep.yaml:\d+: in .*2.* needs "extra"'),
        ({"body": {"q": "{{ prompt"}}, "not a valid template"),
        ({"url": "http://{{ n }}/ask"}, "placeholder in its host"),
        ({"url": "127.0.0.1/ask"}, "url of .* is not valid"),
        ({"headers": {"X": "${UNSET_HERE}"}}, "needs UNSET_HERE"),
        ({"body": None}, "nothing of the row would be sent"),
    ],
)
def test_a_mistake_in_a_service_shows_before_any_call(lab, service, http, said):
    lab.sweep([{"n": 1, "extra": 1}, {"n": 2}], models=[service.entry(http)])
    with pytest.raises(InputError, match=said):
        lab.run()
    assert not service.seen


def test_the_starter_runs_with_no_key(lab):
    evaluator.init("app", lab.folder)
    run = lab.run()
    assert RunStatus.read(RunFolder(run.path)).new == 20
    assert set(values(run, "correct")) == set(values(run, "retrieved")) == {0, 1}


def test_it_runs_beside_a_cached_model_and_is_not_gated_against_itself(lab, service):
    lab.sweep(3, models=["lab/m", service.entry()], lab={"prompt_cache": True})
    assert values(lab.run()) == [1] * 6
    lab.sweep(models=[service.entry()])
    lab.run()
    with pytest.raises(InputError, match="share stored replies"):
        evaluator.gate(lab.out, lab.out)
