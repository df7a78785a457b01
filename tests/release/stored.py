"""What a run folder must show in every later release. Scores are left out: one may be corrected."""

import evaluator

_OF_A_RESULT = ("task", "scorer", "model", "prompt", "items", "clusters", "counts", "tokens")
_OF_A_ROW = ("id", "revision", "transcript", "output", "logprobs", "likelihoods", "reused_from")


def contents(address):
    run = evaluator.load(address)
    rows = list(run.rows())
    return {
        "replies": [row["reply"] for row in rows],
        "rows": [{name: row[name] for name in _OF_A_ROW if row.get(name)} for row in rows],
        "results": [{name: each[name] for name in _OF_A_RESULT} for each in run.report().results],
    }
