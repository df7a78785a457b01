import json
from collections import Counter

from tests.lab import number_in

APIS = ["openai", "responses", "anthropic", "gemini"]
BATCH_APIS = ["openai", "anthropic", "gemini"]  # Responses shares OpenAI's
PRICED = {"params": {"max_tokens": 100}, "prices": {"lab/m": {"input": 0, "output": 2000}}}
WORST = 0.1  # of one call in a batch, by PRICED


def sweep(lab, rows, api="openai", settings=None, **fields):
    own = {"api": api, "base_url": lab.fake.url(api), "batch": True, **(settings or {})}
    lab.sweep(rows, lab=own, **fields)
    return lab.fake.batches


def submit_and_leave(lab, rows=20, api="openai", settings=None, **fields):
    batches = sweep(lab, rows, api, settings, **fields)
    batches.held = True
    lab.run(batch=True, wait=False)
    return batches


def sizes(fake):
    return [len(batch.requests) for batch in fake.batches.created]


def numbers(batch):
    return sorted(map(number_in, batch.requests.values()))


def replies(lab):
    """Checks that none is in the log twice."""
    lines = [line for line in lab.log() if "reply" in line]
    assert len({line["key"] for line in lines}) == len(lines)
    return lines


def status(lab):
    return json.loads((lab.out / "status.json").read_text())


def journal(lab):
    return [json.loads(path.read_text()) for path in lab.out.glob("batches/*.json")]


def at(step, *faults):
    """A hook that gives these faults at the step's first visits."""
    visits = Counter()

    def hook(reached):
        visits[reached] += 1
        return faults[visits[step] - 1] if reached == step and visits[step] <= len(faults) else None

    return hook


def always(step, fault):
    return lambda reached: fault if reached == step else None
