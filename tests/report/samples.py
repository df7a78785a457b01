"""Runs that the page and the figures are tested on, each made once."""

import json

import pytest

from evaluator.fake import Answer, Fault
from tests.lab import Lab, number_in

MODELS = ["large", "medium", "small", "小模型"]
FAMILIES = ["atomic", "holistic", "schema-matched"]
CLASSES = ["supported", "unsupported"]
MARKUP = '</script><script>window.obeyed=1</script><img src=x onerror="window.obeyed=1"><!--'
ODD_REPLY = f"{MARKUP} \u202eevil \ud800 \x1b[31m {{{{ 7 * 7 }}}} (a+b)"
ODD_ERROR = "too long &amp; <!--"
ODD_NAME = '_<i id="obeyed">$\\frac{a$ & "b"\u202e'
LONG_NAME = "an-organisation/" + "Very-Long-Name-" * 8 + "step-4000"


def judge(request):
    """Each model is wrong on 8 more of the first items, and on 3 more with an atomic prompt."""
    n, atomic = number_in(request), request.prompt.startswith("atomic")
    wrong = n < 8 * MODELS.index(request.model) + 3 * atomic
    reply = f'{{"why": "{request.model} read claim-{n}.", "is": "{CLASSES[(n + wrong) % 2]}"}}'
    return Answer(reply, input_tokens=100, output_tokens=300 if atomic else 50)


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Four judges, nine prompts in three families, and 32 items."""
    scorer = {"type": "choice", "options": CLASSES, "target": "{{ gold }}"}
    with Lab(tmp_path_factory.mktemp("study")) as lab:
        lab.script = judge
        lab.sweep(
            [{"n": n, "gold": CLASSES[n % 2]} for n in range(32)],
            models=[{"model": f"lab/{name}", "name": name} for name in MODELS],
            prices={f"lab/{name}": {"input": 1, "output": 2} for name in MODELS[:3]},
            task={
                "name": "verdicts",
                "slices": ["gold"],
                "prompts": {f"{f}/{v}": f"{f} {v} {{{{ n }}}}" for f in FAMILIES for v in "abc"},
                "scorers": {"accuracy": scorer | {"extract": {"json": "is"}}},
            },
        )
        return lab.run()


def awkward_reply(request):
    if request.model == "judge":
        return json.dumps({"verdict": 5 if "fine" in request.prompt else 2})
    n = number_in(request)
    if request.model == "odd":
        return Answer(ODD_REPLY, reasoning=MARKUP) if n % 2 else str(n)
    return Fault(400, ODD_ERROR) if n == 0 else f"{n}" if n < 6 else "fine"


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """Markup in every text, failed rows, no prices, two scorers, one item, and no scorer."""
    task = {"data": "rows.jsonl", "prompts": {"plain": "Say {{ n }} {{ note }}"}}
    exact = {"type": "exact", "target": "{{ n }}"}
    rating = {"type": "judge", "model": "lab/judge", "prompt": "Rate {{ reply }}", "scale": [1, 5]}
    with Lab(tmp_path_factory.mktemp("awkward")) as lab:
        lab.script = awkward_reply
        lab.sweep(
            [{"n": n, "note": MARKUP, "kind": [ODD_NAME, "usual"][n % 2]} for n in range(8)],
            models=[
                {"model": "lab/odd", "name": ODD_NAME},
                {"model": "lab/long", "name": LONG_NAME},
            ],
            tasks=[
                task
                | {"name": "say", "slices": ["kind"], "scorers": {"exact": exact, "$x": rating}},
                task | {"name": "single", "limit": 1, "scorers": {"exact": exact}},
                task | {"name": "unscored"},
            ],
        )
        return lab.run()


def recorded(lab, replies, **task):
    """A run without calls. `replies` has each model's replies, of which "yes" is right."""
    size = len(next(iter(replies.values())))
    lab.sweep(
        [{"n": n, "said": [each[n] for each in replies.values()]} for n in range(size)],
        models=[{"name": m, "recorded": f"{{{{ said[{k}] }}}}"} for k, m in enumerate(replies)],
        task={"prompts": {}, "scorers": {"accuracy": {"type": "contains", "target": "yes"}}} | task,
    )
    return lab.run()
