"""Finds the endpoint of each model that a sweep calls.

Mistakes in their settings and parameters are found here, before anything is sent.
"""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace

from evaluator.core.errors import InputError, did_you_mean
from evaluator.core.request import LIKELIHOOD
from evaluator.data.dotenv import environment
from evaluator.planning.resolved_model import ResolvedModel
from evaluator.providers.endpoint import Endpoint, resolve_endpoint
from evaluator.providers.settings import ProviderSettings
from evaluator.runs.open_run import OpenRun
from evaluator.sweep.origin import SourceLocation

_log = logging.getLogger("evaluator")


def serves_batches(endpoint: Endpoint) -> bool | None:
    """Say whether an endpoint has a batch API, or None if only the server can tell."""
    stated = endpoint.settings.batch
    return endpoint.preset.has_batches if stated is None else stated


def live_notice(model: str) -> str:
    return f"{model} has no batch API to use, so its calls are live, at the full price."


def resolve_models(run: OpenRun, *, batch: bool = False) -> dict[str, ResolvedModel]:
    """Find each model's endpoint and check its parameters, with no key and no server."""
    sweep, environ = run.sweep, environment(run.origin.folder, ".")
    models, warnings = {}, list[str]()
    for name in sweep.called_models():
        provider, _, own_name = name.partition("/")
        try:
            endpoint = resolve_endpoint(provider, settings_of(run, provider), environ, own_name)
            endpoint = replace(endpoint, missing=None) if endpoint.settings.script else endpoint
        except InputError as error:
            hint = "" if provider in sweep.providers else did_you_mean(provider, sweep.providers)
            raise location_of(run, name).error(f"{error}{hint}") from None
        batched = batch and serves_batches(endpoint) is not False
        models[name] = ResolvedModel(name, endpoint, run, batch=batched)
        if batch and not batched:
            warnings.append(live_notice(name))
        elif batch and (reason := _why_live(models[name])):
            warnings.append(f"The calls of {name} are live, at the full price, since {reason}.")
            models[name] = ResolvedModel(name, endpoint, run)
    for config in run.configs():
        try:
            warnings += models[config.model].wire(config).warnings
        except InputError as error:
            raise location_of(run, config.model).error(str(error)) from None
    for warning in dict.fromkeys([*warnings, *_misspelt_names(run)]):
        _log.warning(warning)
    return models


def _why_live(model: ResolvedModel) -> str | None:
    if model.endpoint.settings.script:
        return "a script's server ends with the run, and could not keep a batch"
    if LIKELIHOOD in model.forms:
        return "likelihoods have no batch route"
    return "one batch cannot hold both chats and completions" if len(model.forms) > 1 else None


def require_keys(run: OpenRun, models: Mapping[str, ResolvedModel]) -> None:
    missing = {model.endpoint.missing: name for name, model in models.items()}
    if problems := [f"{location_of(run, name)}: {text}" for text, name in missing.items() if text]:
        raise InputError("\n".join(problems))


def settings_of(run: OpenRun, provider: str) -> ProviderSettings:
    settings = run.sweep.providers.get(provider) or ProviderSettings.model_validate({})
    if settings.script:  # its server gets a port only when it starts
        return settings.model_copy(update={"base_url": "http://localhost"})
    return settings


def location_of(run: OpenRun, model: str) -> SourceLocation:
    """Return the model's entry in the sweep file, or for a judge the list of models."""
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
