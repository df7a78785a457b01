"""A viewer in a thread of the test's own process, and a run that has every kind of row."""

import io
import json
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import pytest
from PIL import Image

import evaluator
from evaluator.fake import Answer
from tests.lab import Lab, number_in

LONG_REPLY = " ".join(f"word{n}" for n in range(1000))
SECRET = "the isotope question"
APP = """
def answer(question):
    return {"text": question[-1], "sources": ["handbook.pdf"]}

def double(n: int) -> int:
    "Double a number."
    return 2 * n
"""


class Client:
    def __init__(self, url):
        self.url, self.port = url, urlsplit(url).port

    def get(self, path, method="GET", **headers):
        """The response, with its `body` read. The path is sent as it is."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=120)
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def ask(self, name, run="sweep", **query):
        response = self.get(f"/runs/{run}/{name}.json?{urlencode(query, doseq=True)}")
        assert response.status == 200, response.body
        return json.loads(response.body)

    def search(self, text, **query):
        """Ask until the search is done, however many answers that takes."""
        while not (answer := self.ask("rows", search=text, **query))["isDone"]:
            pass
        return answer

    def page(self, run="sweep"):
        while "<h1>Opening" in (page := self.get(f"/runs/{run}/").body.decode()):
            pass  # each request waits for seconds
        return page


@contextmanager
def viewing(*folders):
    with evaluator.view(*folders, browser=False) as viewer:
        yield Client(viewer.url)


def picture(n):
    file = io.BytesIO()
    Image.new("RGB", (120, 60), (40 * n, 120, 200)).save(file, "PNG")
    return file.getvalue()


def _varied_reply(request):
    if request.model == "judge":
        return json.dumps({"reasoning": "It is brief and on topic.", "verdict": 4})
    n, is_right = number_in(request), request.model == "one" or number_in(request) % 2
    if request.prompt.startswith("Double") and request.messages[-1]["role"] != "tool":
        return Answer(tool_calls=[{"name": "double", "arguments": {"n": n}}])
    if request.prompt.startswith("Double"):
        return Answer(str(2 * n if is_right else n + 1), reasoning="The tool has answered.")
    if request.prompt.startswith("Fill"):
        return json.dumps({"n": n if is_right else -1, "unit": "kg"})
    if request.prompt.startswith("Write"):
        return Answer("Well,", finish="length") if n == 1 else f"{LONG_REPLY} {n}"
    return f"{SECRET} has the answer {n}" if SECRET in request.prompt else str(n)


@pytest.fixture(scope="session")
def varied(tmp_path_factory):
    """Pictures, tools, parts, log-probabilities, a judge, an application and a private task."""
    number = {"exact": {"type": "number", "target": "{{ n }}"}}
    image = [{"text": "Look:"}, {"image": "{{ file }}"}, {"text": "Say {{ n }}"}]
    judge = {"type": "judge", "model": "lab/judge", "prompt": "Rate {{ reply }}", "scale": [1, 5]}
    tasks = {
        "see": {"prompts": {"p": {"messages": [{"role": "user", "content": image}]}}},
        "agent": {
            "prompts": {"p": "Double {{ n }}"},
            "tools": [{"function": "app.py:double", "concurrency": 1}],
            "scorers": {"exact": {"type": "number", "target": "{{ 2 * n }}"}},
        },
        "fields": {
            "prompts": {"p": "Fill in {{ n }}"},
            "params": {"logprobs": 2},
            "scorers": {"form": {"type": "json", "target": '{"n": {{ n }}, "unit": "kg"}'}},
        },
        "essay": {"prompts": {"p": "Write {{ n }}"}, "scorers": number | {"style": judge}},
        "hidden": {"prompts": {"p": f"{SECRET} {{{{ n }}}}"}, "private": True},
        "app": {"prompts": {"p": "Say {{ n }}"}, "models": ["rag"]},
    }
    common = {"data": "rows.jsonl", "id": "id", "scorers": number, "models": ["lab/one", "lab/two"]}
    own = {"name": "rag", "function": "app.py:answer", "concurrency": 1}
    with Lab(tmp_path_factory.mktemp("varied")) as lab:
        (lab.folder / "app.py").write_text(APP)
        for n in range(4):
            (lab.folder / f"{n}.png").write_bytes(picture(n))
        columns = {f"c{k}": f"cell {k}" for k in range(25)}
        lab.script = _varied_reply
        lab.sweep(
            [{"id": f"q{n}", "n": n, "file": f"{n}.png", **columns} for n in range(4)],
            models=["lab/one", "lab/two", own],
            tasks=[common | {"name": name} | task for name, task in tasks.items()],
        )
        return lab.run()
