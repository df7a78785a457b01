"""Fetches and serves a sweep's local models, for as long as a start lasts."""

import logging
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from evaluator.core.request import COMPLETION, LIKELIHOOD, LOCAL
from evaluator.local.header import has_chat_template, is_quantised
from evaluator.local.hub import in_float16
from evaluator.local.server import serve
from evaluator.local.weights import fetch
from evaluator.planning.models import location_of, settings_of
from evaluator.planning.resolved_model import ResolvedModel
from evaluator.providers.endpoint import resolve_endpoint
from evaluator.runs.draft import weights_name
from evaluator.runs.open_run import OpenRun

_log = logging.getLogger("evaluator")
_LOCAL_KEY = "LOCAL_SERVER_KEY"


def start_local(run: OpenRun, model: ResolvedModel, servers: ExitStack) -> ResolvedModel:
    """Fetch and serve a local model. It is then a provider like any other.

    A converted model's likelihoods have weights of their own, and so a server of their own.
    """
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
    if None in files and not has_chat_template(files[None]):
        problem = (
            f"{model} has no chat template. Ask it with `completion` or `context` prompts, or name "
            "its instruction-tuned version."
        )
        if is_converted:
            raise location_of(run, model).error(problem)
        _log.warning(f"{problem} Chats go through llama.cpp's default template.")
    if LIKELIHOOD in files and is_quantised(files[LIKELIHOOD]):
        _log.warning(
            f"{model} has quantised weights, which can move a likelihood by a nat or more. To "
            "compare with published figures, name an F16 or BF16 file of it."
        )


def _serve(run: OpenRun, model: str, gguf: Path, servers: ExitStack) -> ResolvedModel:
    server = servers.enter_context(serve(gguf, run.folder.path / "local-server.log"))
    settings = settings_of(run, LOCAL)
    # One call waiting keeps the server busy, and a kill then wastes next to nothing.
    own = {"base_url": server.url, "api_key_env": _LOCAL_KEY, "concurrency": 2}
    if LIKELIHOOD in {each.form for each in run.configs() if each.model == model}:
        own["concurrency"] = 1  # two likelihoods would take turns, and evict each other's tokens
    endpoint = resolve_endpoint(LOCAL, settings.model_copy(update=own), {_LOCAL_KEY: server.key})
    return ResolvedModel(model, endpoint, run)
