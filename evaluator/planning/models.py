"""The models that a plan calls: where each is, how it is spoken to, and what it costs.

All that can be wrong with them is found here, before anything is sent.
"""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import cache, cached_property

import numpy as np

from evaluator.core.calls import Usage, request_bytes
from evaluator.core.errors import InputError, did_you_mean
from evaluator.core.request import LOCAL, ModelConfig, Request
from evaluator.data.dotenv import environment
from evaluator.planning.overshoot import Overshoot
from evaluator.providers.endpoint import Endpoint, resolve_endpoint
from evaluator.providers.formats import make_wire
from evaluator.providers.lane_limits import LaneLimits
from evaluator.providers.presets import DECLARED
from evaluator.providers.prices import COSTLIER_TIERS, Price, model_price
from evaluator.providers.settings import ProviderSettings
from evaluator.providers.wires import Wire
from evaluator.runs.draft import weights_name
from evaluator.runs.open_run import OpenRun
from evaluator.store.index import Basis, Entries, Kind
from evaluator.sweep.origin import SourceLocation

_log = logging.getLogger("evaluator")
_LOCAL_KEY = "LOCAL_SERVER_KEY"


class ResolvedModel:
    """One provider/model, with a wire for each set of parameters."""

    def __init__(self, name: str, endpoint: Endpoint, run: OpenRun, *, batch: bool = False) -> None:
        self.name, self.endpoint, self._run, self.batch = name, endpoint, run, batch
        self.own_name = name.partition("/")[2]
        self.secrets, self.limits = endpoint.secrets, LaneLimits.of(endpoint, self.own_name)
        stream = False if batch else None
        self.wire: Callable[[ModelConfig], Wire] = cache(
            lambda config: make_wire(
                endpoint, self.own_name, config.sent, stream=stream, prefixes=config.prefixes
            )
        )
        self.price_at: Callable[[str | None], Price | None] = cache(
            lambda tier: model_price(name, run.sweep.prices.get(name), "batch" if batch else tier)
        )

    def at(self, endpoint: Endpoint) -> "ResolvedModel":
        """The same model at one replica, or with a new token."""
        return ResolvedModel(self.name, endpoint, self._run, batch=self.batch)

    @cached_property
    def price(self) -> Price | None:
        return self.price_at(None)

    @property
    def cap_is_known_to_hold(self) -> bool:
        """Whether `max_tokens` bounds all the output that is billed."""
        preset, stated = self.endpoint.preset, self.endpoint.settings.cap_includes_reasoning
        is_unknown = self.endpoint.api == "openai" and (preset is DECLARED or preset.routes)
        return not (is_unknown or preset.reasoning_beside_output) if stated is None else stated

    def _configs(self) -> list[ModelConfig]:
        return [config for config in self._run.configs() if config.model == self.name]

    def _stored(self) -> Entries:
        entries = self._run.logs.calls.index.entries
        own = np.isin(entries["model"], [config.code for config in self._configs()])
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
        return max(price.worst(input_tokens + config.fixed_bytes, output), self._max_stated_cost)

    def max_cost_of(self, request: Request) -> float | None:
        return self.max_cost(request.config, request_bytes(request.input))

    def feared_cost_of(self, request: Request) -> float | None:
        """What a call may cost if its cap does not hold. None if there is no such fear."""
        tokens = self._overshoot.feared(request.config)
        return (
            self.max_cost(request.config, request_bytes(request.input), tokens) if tokens else None
        )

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


def serves_batches(endpoint: Endpoint) -> bool | None:
    """Say whether an endpoint has a batch API, or None if only the server can tell."""
    stated = endpoint.settings.batch
    return endpoint.preset.has_batches if stated is None else stated


def live_notice(model: str) -> str:
    return f"{model} has no batch API to use, so its calls are live, at the full price."


def resolve_models(run: OpenRun, *, batch: bool = False) -> dict[str, ResolvedModel]:
    """Find each model's endpoint and check its parameters, with no key and no server."""
    sweep, environ = run.sweep, environment(run.origin.folder, ".")
    models = {}
    for name in sweep.called_models():
        provider, _, own_name = name.partition("/")
        try:
            endpoint = resolve_endpoint(provider, _settings(run, provider), environ, own_name)
        except InputError as error:
            hint = "" if provider in sweep.providers else did_you_mean(provider, sweep.providers)
            raise _location(run, name).error(f"{error}{hint}") from None
        batched = batch and serves_batches(endpoint) is not False
        models[name] = ResolvedModel(name, endpoint, run, batch=batched)
    warnings = [live_notice(name) for name, model in models.items() if batch and not model.batch]
    for config in run.configs():
        try:
            warnings += models[config.model].wire(config).warnings
        except InputError as error:
            raise _location(run, config.model).error(str(error)) from None
    for warning in dict.fromkeys([*warnings, *_misspelt_names(run)]):
        _log.warning(warning)
    return models


def pin_endpoints(
    run: OpenRun, models: Mapping[str, ResolvedModel], *, same_endpoint: bool
) -> None:
    """Record each model's URLs. One that has stored replies must keep at least one of them."""
    entries, endpoints = run.logs.calls.index.entries, run.manifest.endpoints
    replied = set(np.unique(entries["model"][entries["kind"] == Kind.REPLY]).tolist())
    for config in run.configs():
        urls = models[config.model].endpoint.public_urls
        name = f"{config.model}@{config.revision or ''}"
        if config.provider == LOCAL or not urls:
            continue
        before = endpoints.get(name, "").split() or urls
        if set(before).isdisjoint(urls) and config.code in replied and not same_endpoint:
            raise _location(run, config.model).error(
                f"the stored replies of {config.model} came from {', '.join(before)}, and its URL "
                f"is now {', '.join(urls)}. If that serves the same model, pass --same-endpoint. "
                "If not, give the model a new `revision`."
            )
        endpoints[name] = " ".join(urls)


def require_keys(run: OpenRun, models: Mapping[str, ResolvedModel]) -> None:
    missing = {model.endpoint.missing: name for name, model in models.items()}
    if problems := [f"{_location(run, name)}: {text}" for text, name in missing.items() if text]:
        raise InputError("\n".join(problems))


def start_local(run: OpenRun, model: ResolvedModel, servers: ExitStack) -> ResolvedModel:
    """Fetch and serve a local model. It is then a provider like any other."""
    from evaluator.local.server import serve
    from evaluator.local.weights import fetch

    gguf = fetch(weights_name(model.name, run.origin), run.manifest.weights[model.name])
    server = servers.enter_context(serve(gguf, run.folder.path / "local-server.log"))
    settings = _settings(run, LOCAL)
    # One call waiting keeps the server busy, and a kill then wastes next to nothing.
    own = {"base_url": server.url, "api_key_env": _LOCAL_KEY, "concurrency": 2}
    endpoint = resolve_endpoint(LOCAL, settings.model_copy(update=own), {_LOCAL_KEY: server.key})
    return ResolvedModel(model.name, endpoint, run)


def _settings(run: OpenRun, provider: str) -> ProviderSettings:
    return run.sweep.providers.get(provider) or ProviderSettings.model_validate({})


def _location(run: OpenRun, model: str) -> SourceLocation:
    numbers = [n for n, each in enumerate(run.sweep.models) if each.model == model]
    return run.origin.at("models", *numbers[:1])


def _misspelt_names(run: OpenRun) -> Iterator[str]:
    """Warn of a quota or a price under a misspelt name, which would be ignored silently."""
    sweep, models = run.sweep, run.sweep.called_models()
    named: dict[tuple[str, ...], str] = {("prices", name): name for name in sweep.prices}
    for provider, settings in sweep.providers.items():
        named["providers", provider] = provider
        named |= {("providers", provider, "models", n): f"{provider}/{n}" for n in settings.models}
    used = {*models, *(model.partition("/")[0] for model in models)}
    for path, name in named.items():
        if name not in used and (hint := did_you_mean(name, sorted(used - {*named.values()}))):
            yield f'{run.origin.at(*path)}: no model uses the name "{name}".{hint}'
