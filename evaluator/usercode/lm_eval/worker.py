"""Scores one row with its lm-eval task, in a worker process."""

from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any

from evaluator.core import jsonio
from evaluator.usercode.lm_eval.loading import Found, find_again, prepare_process
from evaluator.usercode.lm_eval.metrics import aggregation_of, as_numbers, results_of


def score(index: str, name: str, code_hash: str, doc: Any, responses: list[Any]) -> dict[str, Any]:
    """Return, by filter, the answer that it leaves and each metric's numbers.

    A response is a text, or a log-likelihood with whether it is greedy, which may be None.
    """
    task = _task(index, name, code_hash)
    if isinstance(responses[0], str):
        return _scores(task, doc, responses)

    def assuming(unknown: bool) -> dict[str, Any]:
        pairs = [(value, unknown if greedy is None else greedy) for value, greedy in responses]
        return _scores(task, deepcopy(doc), pairs)

    found = assuming(False)
    if any(greedy is None for _, greedy in responses):
        for filter_name, other in assuming(True).items():
            own = found[filter_name]["metrics"]
            for metric in (each for each in own if own[each] != other["metrics"].get(each)):
                own[metric] = {"error": "the server does not say which token was the likeliest"}
    return found


def _scores(task: Any, doc: Any, responses: list[Any]) -> dict[str, Any]:
    found = {}
    for name, (filtered, results) in results_of(task, doc, responses).items():
        numbers = {}
        for metric, result in results.items():
            try:
                if aggregation := aggregation_of(task, metric):
                    numbers[metric] = as_numbers(aggregation, result)
            except (TypeError, ValueError) as error:
                numbers[metric] = {"error": f'the metric "{metric}" gave no number: {error}'}
        answer = str(filtered[0]) if isinstance(responses[0], str) else None
        found[name] = {"answer": answer, "metrics": numbers}
    return found


@cache
def _task(index: str, name: str, code_hash: str) -> Any:
    member = _found(index).members[name]
    if member.code_hash != code_hash:
        raise RuntimeError("its files have changed since the run began. Run it again")
    return member.load()


@cache
def _found(index: str) -> Found:
    prepare_process()
    return find_again(*jsonio.loads(Path(index).read_bytes()))
