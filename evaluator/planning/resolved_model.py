"""A model at its endpoint: how it is spoken to, what a call cost, and the most that one can."""

from collections.abc import Callable
from functools import cache, cached_property

import numpy as np

from evaluator.core.calls import Usage
from evaluator.core.messages import request_bytes
from evaluator.core.request import ModelConfig, Request
from evaluator.planning.overshoot import Overshoot
from evaluator.providers.caching import CACHE_CONTROL, cache_rules
from evaluator.providers.endpoint import Endpoint
from evaluator.providers.formats import make_wire
from evaluator.providers.lane_limits import LaneLimits
from evaluator.providers.presets import DECLARED
from evaluator.providers.prices import COSTLIER_TIERS, Price, model_price
from evaluator.providers.wires import Wire
from evaluator.runs.open_run import OpenRun
from evaluator.store.index import REUSED, Basis, Entries


class ResolvedModel:
    """One provider/model, with a wire for each set of parameters."""

    def __init__(self, name: str, endpoint: Endpoint, run: OpenRun, *, batch: bool = False) -> None:
        self.name, self.endpoint, self._run, self.batch = name, endpoint, run, batch
        self.own_name = name.partition("/")[2]
        self.secrets, self.limits = endpoint.secrets, LaneLimits.of(endpoint, self.own_name)
        self.scoring: ResolvedModel | None = None
        """The same model at the server for its likelihoods, if that is another one."""
        self.wire: Callable[[ModelConfig], Wire] = cache(self._make_wire)
        self.cache_rules = cache_rules(endpoint, self.own_name)
        self.price_at: Callable[[str | None], Price | None] = cache(
            lambda tier: model_price(name, run.sweep.prices.get(name), "batch" if batch else tier)
        )

    def at(self, endpoint: Endpoint) -> "ResolvedModel":
        """The same model at one replica, or with a new token."""
        return ResolvedModel(self.name, endpoint, self._run, batch=self.batch)

    @cached_property
    def forms(self) -> set[str | None]:
        """What the sweep asks of it: chats, which are None, completions or likelihoods."""
        return {config.form for config in self._configs()}

    @cached_property
    def price(self) -> Price | None:
        return self.price_at(None)

    @property
    def cap_is_known_to_hold(self) -> bool:
        """Whether `max_tokens` bounds all the output that is billed."""
        preset, stated = self.endpoint.preset, self.endpoint.settings.cap_includes_reasoning
        is_unknown = self.endpoint.api == "openai" and (preset is DECLARED or preset.routes)
        is_unknown = is_unknown and None in self.forms  # only a chat has reasoning apart
        return not (is_unknown or preset.reasoning_beside_output) if stated is None else stated

    def may_mark(self, wire: Wire) -> bool:
        """Say whether a wire's calls may ask for writes to the prompt cache."""
        if CACHE_CONTROL in wire.fields:  # ours could contradict the lifetime of the user's own
            return False
        # A budget must be able to count what a write costs.
        price = None if self._run.sweep.budget_usd is None else self.price
        return not (price and price.input and price.cache_written is None)

    def _make_wire(self, config: ModelConfig) -> Wire:
        stream, rules = False if self.batch else None, self.cache_rules
        wire = make_wire(
            self.endpoint, self.own_name, config.sent, stream=stream, prefixes=config.prefixes
        )
        # Other caches keep a call's input unasked. A batch's next turn comes too late to read it.
        if rules and rules.mark == CACHE_CONTROL and not self.batch:
            wire.marks_history = config in self._agent_configs and self.may_mark(wire)
        return wire

    @cached_property
    def _agent_configs(self) -> set[ModelConfig]:
        cells = (cell for task in self._run.tasks for cell in task.cells if cell.solver.spare_calls)
        return {config for cell in cells for repeat in cell.configs for config in repeat}

    def _configs(self) -> list[ModelConfig]:
        return [config for config in self._run.configs() if config.model == self.name]

    def _stored(self) -> Entries:
        entries = self._run.logs.calls.index.entries
        own = np.isin(entries["model"], [config.code for config in self._configs()])
        own &= entries["basis"] < REUSED  # another account may have other rates
        stored: Entries = entries[["basis", "cost", "output"]][own]
        return stored

    @cached_property
    def _max_stated_cost(self) -> float:
        stored = self._stored()
        return float(stored["cost"].max(where=stored["basis"] == Basis.STATED, initial=0))

    @cached_property
    def _served_tier(self) -> str | None:
        """The costlier tier that has served this model. An account can make one its default."""
        basis = Basis(self._stored()["basis"].max(initial=0))
        return basis.name.lower() if basis >= Basis.PRIORITY else None

    @cached_property
    def _overshoot(self) -> Overshoot:
        # A stored reply may have had a higher cap, so it counts only where the cap is in doubt.
        longest = 0 if self.cap_is_known_to_hold else int(self._stored()["output"].max(initial=0))
        cap = max((self.wire(each).max_output or longest for each in self._configs()), default=0)
        return Overshoot(
            cap_is_known_to_hold=self.cap_is_known_to_hold, largest_stored=longest - cap
        )

    def max_cost(self, config: ModelConfig, input_tokens: int, beyond_cap: int = 0) -> float | None:
        """Bound the cost of one call. Without a price or a token cap, return None."""
        wire = self.wire(config)
        price, cap = self.price_at(wire.tier or self._served_tier), wire.max_output
        if price is None or (cap is None and price.worst(0, 1) > price.worst(0, 0)):
            return None
        output = (cap or 0) + max(beyond_cap, self._overshoot.likely)
        # A provider that states its own costs may charge more than the list says.
        worst = price.worst(input_tokens + config.fixed_bytes, output) * wire.max_sends
        return max(worst, self._max_stated_cost)

    def max_cost_of(self, request: Request) -> float | None:
        return self.max_cost(request.config, request_bytes(request.input))

    def max_cost_beyond_cap(self, request: Request) -> float | None:
        """Bound a call's cost if its cap does not hold. Return None if it is known to hold."""
        if tokens := self._overshoot.possible(request.config):
            return self.max_cost(request.config, request_bytes(request.input), tokens)
        return None

    def learn(self, request: Request, usage: Usage) -> None:
        """Take in what a call used, for the bounds of later calls."""
        cap = self.wire(request.config).max_output
        if cap is not None and usage.output is not None:
            self._overshoot.learn(request.config, usage.output - cap)

    def cost(self, usage: Usage) -> tuple[float | None, Basis]:
        if usage.cost_usd is not None:
            self._max_stated_cost = max(self._max_stated_cost, usage.cost_usd)
            return usage.cost_usd, Basis.STATED
        tier = "batch" if self.batch else usage.tier
        if tier in COSTLIER_TIERS:
            self._served_tier = tier
        cost = None if (price := self.price_at(tier)) is None else price.cost(usage)
        return cost, Basis[tier.upper()] if tier else Basis.PRICED
