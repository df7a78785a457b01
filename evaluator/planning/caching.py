"""Decides which shared prefixes are marked and warmed, and forecasts the tokens that are cached."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from typing import TypeAlias

import numpy as np

from evaluator.core import jsonio
from evaluator.core.messages import Message, request_bytes
from evaluator.core.prefix import Prefix
from evaluator.core.request import ModelConfig
from evaluator.planning.pending import Need, PendingWork
from evaluator.planning.prefixes import shared_prefixes
from evaluator.planning.resolved_model import ResolvedModel
from evaluator.providers.caching import BREAKPOINT, READ_SHARE, WRITE_SHARE, CacheRules
from evaluator.runs.cells import PromptVariant
from evaluator.runs.open_run import OpenRun
from evaluator.runs.task import CompiledTask
from evaluator.trial.protocols import Scorer, Solver

_MAX_SAMPLES = 400  # rows: enough to see each of some fifty subjects' examples twice
_MAX_SAMPLED_BYTES = 20_000_000
_FIRST_SAMPLES = 8  # if these are all short, no more are rendered
_BATCH_HITS = 0.3  # the low end of the hit rates that Anthropic gives for batches
_WORTH_A_WAIT = 0.05  # USD

# One call of a solver or a judge, as a variant's rows make it.
_Source: TypeAlias = tuple[Solver | Scorer, PromptVariant, int]


def plan_caching(run: OpenRun, pending: PendingWork, models: Mapping[str, ResolvedModel]) -> None:
    """Give each model config the prefixes that are worth caching for its missing calls."""
    if not any(model.cache_rules for model in models.values()):
        return
    for task, lacks in zip(run.tasks, pending.lacks, strict=True):
        sources: defaultdict[Need, Counter[_Source]] = defaultdict(Counter)
        unfinished = np.count_nonzero(lacks, axis=(1, 2)).tolist()
        for config, source, trials in _sources(task, unfinished):
            if config.model in models:  # a user's own application has no cache
                sources[pending.need_of[config]][source] += trials
        shares_of = cache(_Sampler(task).shares)
        for need, weights in sources.items():
            model = models[need.config.model]
            if (rules := model.cache_rules) is None or need.calls < 2:
                continue
            min_bytes = round(rules.min_tokens / need.tokens_per_byte)
            calls: defaultdict[bytes, float] = defaultdict(float)
            for source, trials in weights.items():
                for messages, share in shares_of(source, min_bytes, rules.mark):
                    calls[jsonio.dumps(messages)] += need.calls * share * trials / weights.total()
            for shared, count in calls.items():
                if prefix := _decide(jsonio.loads(shared), round(count), need, model, rules):
                    need.prefixes.append(prefix)
            need.prefixes.sort(key=lambda prefix: -prefix.tokens)
    for config, need in pending.need_of.items():
        config.prefixes[:] = need.prefixes


def cached_tokens(need: Need, model: ResolvedModel) -> tuple[int, int]:
    """Forecast the tokens that a need's calls read from the cache, and those that they write."""
    read = written = 0
    for prefix in need.prefixes:
        hits = _hits(prefix.calls, model, is_warmed=prefix.is_warmed)
        read += hits * prefix.tokens
        written += (prefix.calls - hits) * prefix.tokens if prefix.mark else 0
    return read, written


def _sources(
    task: CompiledTask, unfinished: list[int]
) -> Iterator[tuple[ModelConfig, _Source, int]]:
    """Yield each kind of call that a task's unfinished trials make, with how many there are."""
    for cell, trials in zip(task.cells, unfinished, strict=True):
        if not trials:
            continue
        for call, config in enumerate(cell.configs[0]):
            yield config, (cell.solver, cell.variant, call), trials
        # A judge's prompt depends on the vars, and not on the model's prompt.
        variant = next(each for each in task.variants if each.vars == cell.variant.vars)
        row = task.item(0).row
        for scorer in (each for each in task.calling_scorers if each.asks_models):
            for call in range(len(scorer.forecast(row, task.names(row, variant.vars)))):
                for callee in scorer.callees:
                    if isinstance(callee, ModelConfig):
                        yield callee, (scorer, variant, call), trials


class _Sampler:
    """Renders calls for rows from all over a task's order."""

    def __init__(self, task: CompiledTask) -> None:
        self._task = task

    def shares(
        self, source: _Source, min_bytes: int, mark: str | None
    ) -> list[tuple[list[Message], float]]:
        """Return the prefixes of a source's calls, each with the share of rows that have it."""
        largest = max(map(request_bytes, self._render(source, _FIRST_SAMPLES)))
        if largest < min_bytes:
            return []
        count = min(len(self._task), _MAX_SAMPLES, _MAX_SAMPLED_BYTES // largest + _FIRST_SAMPLES)
        samples = self._render(source, count)
        # OpenAI takes no mark in a message of the assistant.
        found = shared_prefixes(
            samples, min_bytes, may_end_in_reply=mark != BREAKPOINT, is_marked=bool(mark)
        )
        return [(messages, seen / count) for messages, seen in found]

    def _render(self, source: _Source, count: int) -> Iterator[list[Message]]:
        task, (maker, variant, call) = self._task, source
        for number in range(count):
            row = task.item(number * len(task) // count).row
            yield maker.forecast(row, task.names(row, variant.vars))[call]


def _decide(
    messages: list[Message], calls: int, need: Need, model: ResolvedModel, rules: CacheRules
) -> Prefix | None:
    """Return what to do about a prefix, or None if caching it would save nothing."""
    if calls < 2:
        return None
    price, is_warmed = model.price, True
    tokens = round(request_bytes(messages) * min(need.tokens_per_byte, 1))
    if rules.mark is None:
        if not model.endpoint.settings.prompt_cache:
            if price is None or price.cached is None:
                return None
            # Without a wait, only the calls that start together with the first one miss.
            misses = min(calls, model.limits.ceiling) - 1
            is_warmed = misses * tokens * (price.input - price.cached) / 1e6 >= _WORTH_A_WAIT
    else:
        if not model.may_mark(model.wire(need.config)):
            return None
        read, write = READ_SHARE, WRITE_SHARE
        if price and price.input and price.cache_written is not None:
            write = price.cache_written / price.input
            read = read if price.cached is None else price.cached / price.input
        hits = _hits(calls, model, is_warmed=True)
        if hits * read + (calls - hits) * write >= calls:
            return None
    return Prefix(messages[:-1], messages[-1], tokens, calls, rules.mark, is_warmed)


def _hits(calls: int, model: ResolvedModel, *, is_warmed: bool) -> int:
    if model.batch:  # its calls run in any order, so none can go ahead
        return int((calls - 1) * _BATCH_HITS)
    return calls - (1 if is_warmed else min(calls, model.limits.ceiling))
