"""Finds the endpoint of each model that a sweep calls, and starts the local ones.

All that can be wrong with them is found here, before anything is sent.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from evaluator.core.errors import InputError, did_you_mean
from evaluator.core.request import COMPLETION, LIKELIHOOD, LOCAL
from evaluator.data.dotenv import environment
from evaluator.planning.resolved_model import ResolvedModel
from evaluator.providers.endpoint import Endpoint, resolve_endpoint
from evaluator.providers.settings import ProviderSettings
from evaluator.runs.draft import weights_name
from evaluator.runs.open_run import OpenRun
from evaluator.store.index import Kind
from evaluator.sweep.origin import SourceLocation

_log = logging.getLogger("evaluator")
_LOCAL_KEY = "LOCAL_SERVER_KEY"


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
            endpoint = resolve_endpoint(provider, _settings(run, provider), environ, own_name)
            endpoint = replace(endpoint, missing=None) if endpoint.settings.script else endpoint
        except InputError as error:
            hint = "" if provider in sweep.providers else did_you_mean(provider, sweep.providers)
            raise _location(run, name).error(f"{error}{hint}") from None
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
            raise _location(run, config.model).error(str(error)) from None
    for warning in dict.fromkeys([*warnings, *_misspelt_names(run)]):
        _log.warning(warning)
    return models


def _why_live(model: ResolvedModel) -> str | None:
    if model.endpoint.settings.script:
        return "a script's server ends with the run, and could not keep a batch"
    if LIKELIHOOD in model.forms:
        return "likelihoods have no batch route"
    return "one batch cannot hold both chats and completions" if len(model.forms) > 1 else None


def pin_endpoints(
    run: OpenRun, models: Mapping[str, ResolvedModel], *, same_endpoint: bool
) -> None:
    """Record each model's URLs. One that has stored replies must keep at least one of them."""
    entries, endpoints = run.logs.calls.index.entries, run.manifest.endpoints
    replied = set(np.unique(entries["model"][entries["kind"] == Kind.REPLY]).tolist())
    for config in run.configs():
        urls = models[config.model].endpoint.public_urls
        name = f"{config.model}@{config.revision or ''}"
        if config.provider == LOCAL or models[config.model].endpoint.settings.script or not urls:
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
    """Fetch and serve a local model. It is then a provider like any other.

    A converted model's likelihoods have weights of their own, and so a server of their own.
    """
    from evaluator.local.hub import in_float16
    from evaluator.local.weights import fetch

    name, pinned = weights_name(model.name, run.origin), run.manifest.weights[model.name]
    files = {
        form: fetch(name, in_float16(pinned) if form == LIKELIHOOD else pinned)
        for form in model.forms
    }
    _check_weights(run, model.name, files, is_converted=in_float16(pinned) != pinned)
    served = {file: _serve(run, model.name, file, servers) for file in set(files.values())}
    main = served[files.get(None) or files.get(COMPLETION) or files[LIKELIHOOD]]
    if len(served) > 1:
        main.scoring = served[files[LIKELIHOOD]]
    return main


def _check_weights(
    run: OpenRun, model: str, files: Mapping[str | None, Path], *, is_converted: bool
) -> None:
    from evaluator.local.header import has_chat_template, is_quantised

    if None in files and not has_chat_template(files[None]):
        problem = (
            f"{model} has no chat template. Ask it with `completion` or `context` prompts, or name "
            "its instruction-tuned version."
        )
        if is_converted:
            raise _location(run, model).error(problem)
        _log.warning(f"{problem} Chats go through llama.cpp's default template.")
    if LIKELIHOOD in files and is_quantised(files[LIKELIHOOD]):
        _log.warning(
            f"{model} has quantised weights, which can move a likelihood by a nat or more. To "
            "compare with published figures, name an F16 or BF16 file of it."
        )


def _serve(run: OpenRun, model: str, gguf: Path, servers: ExitStack) -> ResolvedModel:
    from evaluator.local.server import serve

    server = servers.enter_context(serve(gguf, run.folder.path / "local-server.log"))
    settings = _settings(run, LOCAL)
    # One call waiting keeps the server busy, and a kill then wastes next to nothing.
    own = {"base_url": server.url, "api_key_env": _LOCAL_KEY, "concurrency": 2}
    if LIKELIHOOD in {each.form for each in run.configs() if each.model == model}:
        own["concurrency"] = 1  # two likelihoods would take turns, and evict each other's tokens
    endpoint = resolve_endpoint(LOCAL, settings.model_copy(update=own), {_LOCAL_KEY: server.key})
    return ResolvedModel(model, endpoint, run)


def _settings(run: OpenRun, provider: str) -> ProviderSettings:
    settings = run.sweep.providers.get(provider) or ProviderSettings.model_validate({})
    # A script's server gets its port only when it starts.
    return (
        settings.model_copy(update={"base_url": "http://localhost"})
        if settings.script
        else settings
    )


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
