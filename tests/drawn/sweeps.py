"""Small sweeps that mix the features at random, and the fake provider's script for them."""

import base64
import io
import random
import re
from collections import Counter
from dataclasses import dataclass

from PIL import Image

from evaluator.fake import Answer, Fault
from tests.drawn import functions

SAY = "Say {{ n }}"
PROMPTS = {
    "text": SAY,
    "steps": {"steps": ["Think of {{ n }}", SAY + ", given {{ reply }}"]},
    "turns": {"turns": ["Think of {{ n }}", SAY]},
    "image": {"messages": [{"role": "user", "content": [{"image": "{{ image }}"}, SAY]}]},
    "completion": {"completion": "Continue {{ n }}"},
    "likelihood": {"context": "Pick {{ n }}:", "continuations": ["{{ n }}", "no", "never"]},
}
CHATS = ["text", "steps", "turns", "image"]
OF_CHATS_AND_COMPLETIONS = ["exact", "chrf", "judge", "image judge", "python", "parts"]
_TAGS = 2**16  # a likelihood's fraction is its tag, out of this many


@dataclass(frozen=True)
class Task:
    prompts: tuple[str, ...] = ("text",)
    scorers: tuple[str, ...] = ("exact",)
    metrics: tuple[str, ...] = ()  # of the first scorer
    agent: bool = False


@dataclass(frozen=True)
class Draw:
    """One combination of features."""

    seed: int = 0  # of the points at which it is killed
    tasks: tuple[Task, ...] = (Task(),)
    models: tuple[str, ...] = ("lab/good", "lab/poor")  # also function, service and recorded
    api: str = "openai"
    rows: int = 6
    repeats: int = 1
    stream: bool = False
    batch: bool = False
    early_stop: bool = False
    budget: bool = False  # half of what it costs, until the kills are over
    reuse: bool = False  # of a killed run of part of the rows
    history: bool = False  # the folder has run part of the rows before
    bad_row: bool = False  # the provider refuses one
    workers: bool = False  # functions are named, and so run in processes of their own


def draw(seed):
    """Combine features that are meant to work together."""
    chance = random.Random(seed)

    def maybe(share):
        return chance.random() < share

    def some(choices, most):
        return tuple(chance.sample(choices, chance.randint(1, min(most, len(choices)))))

    api = chance.choice(["openai", "openai", "responses", "anthropic", "gemini"])
    early_stop, repeats = maybe(0.3), chance.choice([1, 1, 2])

    def task(must_stop):
        if api == "openai" and maybe(0.3):
            return Task(("likelihood",), ("likelihood", *["python"] * maybe(0.4)))
        agent = maybe(0.4)
        prompts = some(CHATS + ["completion"] * (api == "openai" and not agent), 2 - early_stop)
        first = chance.choice(["exact", "judge", "python"])
        others = [each for each in OF_CHATS_AND_COMPLETIONS if each != first]
        metrics = ["majority", *["pass@2"] * (repeats > 1), *["macro_f1"] * (first == "exact")]
        chosen = (first, *some(others, 3)[1:]), some(metrics, 3)[1:]
        if must_stop:
            chosen = [tuple(n for n in each if n not in ("chrf", "macro_f1")) for each in chosen]
        return Task(prompts, *chosen, agent)

    return Draw(
        seed,
        tasks=(task(early_stop), *[task(False)] * maybe(0.3)),
        models=("lab/good", "lab/poor", *some(["function", "service", "recorded"], 3)[1:]),
        api=api,
        rows=36 if early_stop else chance.randint(4, 10),
        repeats=repeats,
        stream=maybe(0.4),
        batch=maybe(0.35),
        early_stop=early_stop,
        budget=maybe(0.3),
        reuse=maybe(0.3),
        history=maybe(0.25),
        bad_row=maybe(0.2),
        workers=maybe(0.03),  # which cost ten times as much
    )


def sweep_of(drawn, fake):
    """Write a draw as the dict that `evaluator.run` takes."""
    url = f"{fake.url('openai')}/chat/completions"
    rows = [
        {"n": n, "group": "ab"[n % 2], "image": _image(n), "url": url} for n in range(drawn.rows)
    ]
    provider = {"api": drawn.api, "base_url": fake.url(drawn.api), "stream": drawn.stream}
    return {
        "providers": {"lab": provider | {"batch": True, "cap_includes_reasoning": True}},
        "models": [_model(drawn, name, url) for name in drawn.models],
        "tasks": [_task(drawn, n, task) | {"data": rows} for n, task in enumerate(drawn.tasks)],
        "params": {"max_tokens": 50},
        "prices": {
            f"lab/{name}": {"input": 0, "output": 100} for name in ("good", "poor", "judge")
        },
        "repeats": drawn.repeats,
        "early_stop": drawn.early_stop,
    }


def _image(n):
    Image.new("L", (2, 2), n).save(file := io.BytesIO(), "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def _function(drawn, name):
    return f"{functions.__file__}:{name}" if drawn.workers else getattr(functions, name)


def _model(drawn, name, url):
    body = {"model": "service", "messages": "{{ messages }}"}
    service = {"url": url, "body": body, "reply": "choices.0.message.content"}
    return {
        "function": {"name": name, "function": _function(drawn, "application"), "cost_usd": 0.001},
        "service": {"name": name, "http": service, "cost_usd": 0.001},
        "recorded": {"name": name, "recorded": "{{ n if n % 5 == 0 else 'no' }}"},
    }.get(name, name)


def _task(drawn, number, task):
    judge = {"type": "judge", "model": "lab/judge", "params": {"max_tokens": 50}}
    judge |= {"labels": {"yes": 1, "no": 0}}
    question = "Is {{ n }} what was said? {{ reply }}"
    with_image = [
        {"role": "system", "content": "It went like this: {{ transcript }}"},
        {"role": "user", "content": [{"image": "{{ image }}"}, question]},
    ]
    scorers = {
        "exact": {"type": "exact", "target": "{{ n }}"},
        "chrf": {"type": "chrf", "target": "{{ n }}"},
        "likelihood": {"type": "likelihood", "target": 0},
        "judge": judge | {"prompt": question},
        "image judge": judge | {"prompt": {"messages": with_image}},
        "python": {"type": "python", "function": _function(drawn, "is_right"), "range": [0, 1]},
        "parts": {"type": "python", "function": _function(drawn, "lengths")},
    }
    scorers[task.scorers[0]]["metrics"] = list(task.metrics)
    fields = {
        "name": f"task{number}",
        "id": "n",
        "prompts": {name: PROMPTS[name] for name in task.prompts},
        "scorers": {name: scorers[name] for name in task.scorers},
    }
    if task.agent:
        fields |= {"tools": [_function(drawn, "double"), _function(drawn, "label")], "max_turns": 3}
    if task.agent or not set(task.prompts) <= set(CHATS):  # which only a provider's model can take
        fields["models"] = ["lab/good", "lab/poor"]
    return fields


class Script:
    """Answers equal requests alike. A reply holds its request's number, which is its *tag*."""

    def __init__(self, drawn):
        self._drawn, self._tags = drawn, {}
        self.paid = Counter()
        """By tag: how often it was answered."""
        self.needed = {}
        """By tag: how many replies a run needs, since a repeat sends the same again."""

    def __call__(self, request):
        n = int(re.search(r"\d+", request.prompt)[0])
        if self._drawn.bad_row and n == 3 and request.model == "good":
            return Fault(400, "The prompt is too long.", code="context_length_exceeded")
        asked = repr([request.model, request.route, request.tools, request.messages])
        tag = self._tags.setdefault(asked, len(self._tags) + 1)
        self.paid[tag] += 1
        is_shared = request.model == "judge" or request.is_echo
        self.needed[tag] = 1 if is_shared else self._drawn.repeats
        is_right = (n % 13 != 1) if request.model == "good" else (n % 13 == 2)
        if request.is_echo:
            last = request.prompt.rpartition(":")[2]
            whole = {" no": 2, " never": 3}.get(last, 1 if is_right else 4)
            return Answer(likelihoods={last: -whole - tag / _TAGS})
        if request.model == "judge":
            verdict = "yes" if request.prompt.endswith(f"? {n}") else "no"
            return Answer(f'{{"verdict": "{verdict}"}}', input_tokens=tag)
        turns = [each["role"] for each in request.messages]
        turns = turns[len(turns) - turns[::-1].index("user") :].count("assistant")
        if request.tools and turns < (3 if n == 5 else n % 3):  # row 5 runs out of turns
            calls = [{"name": each["name"], "arguments": {"n": n}} for each in request.tools]
            return Answer(reasoning="Hm.", tool_calls=calls[: 1 + n % 2], input_tokens=tag)
        return Answer(str(n) if is_right else "no", input_tokens=tag)


def tag_of(line):
    """Read the tag in a reply's line of the log."""
    value = line.get("value") or {}
    if "likelihood" in value:
        return round(-value["likelihood"] % 1 * _TAGS)
    return value["usage"]["prompt_tokens"] if "usage" in value else line["usage"]["input"]
