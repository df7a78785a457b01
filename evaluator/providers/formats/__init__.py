"""The wire formats. Each names our parameters, frames messages and reads replies."""

from collections.abc import Mapping, Sequence

from evaluator.core.calls import Params
from evaluator.core.errors import InputError
from evaluator.core.prefix import Prefix
from evaluator.core.request import FORM, LIKELIHOOD
from evaluator.providers.endpoint import Endpoint
from evaluator.providers.formats.anthropic import Anthropic
from evaluator.providers.formats.chat import Chat
from evaluator.providers.formats.completions import Completions
from evaluator.providers.formats.gemini import Gemini
from evaluator.providers.formats.likelihood import Likelihood
from evaluator.providers.formats.responses import Responses
from evaluator.providers.formats.vertex import VertexAnthropic
from evaluator.providers.settings import Api
from evaluator.providers.wires import Wire, how_to_unset

_FORMATS: Mapping[Api, type[Wire]] = {
    "openai": Chat,
    "responses": Responses,
    "anthropic": Anthropic,
    "gemini": Gemini,
}
SCORING_SERVERS = "Serve the model with vLLM or llama.cpp, or use together/ or local/."

# A reply this long takes minutes, and a connection that is silent for minutes gets dropped.
_LONGEST_PLAIN_CAP = 16_384
_LONG_EFFORTS = ("high", "xhigh", "max")


def make_wire(
    endpoint: Endpoint,
    model: str,
    params: Params,
    *,
    stream: bool | None = None,
    prefixes: Sequence[Prefix] = (),
) -> Wire:
    """Build a wire, or refuse a parameter that it cannot carry. `stream` beats the settings."""
    kind, preset = _FORMATS[endpoint.api], endpoint.preset
    if kind is Anthropic and preset.cloud == "vertex":
        kind = VertexAnthropic
    label = f'model "{endpoint.name}/{model}"'
    params = {name: value for name, value in params.items() if value is not None}
    if FORM in params:
        kind = _for_base_models(endpoint, params[FORM], label)
    for name in params:
        if name in kind.lacks or name in preset.lacks:
            owner = f"the {kind.title} API" if name in kind.lacks else endpoint.name
            raise InputError(f'{label}: {owner} has no "{name}" parameter. {how_to_unset(name)}')
    for field in ("stream", *kind.message_fields):
        if field in params.get("extra_body", {}):
            where = "the provider's settings" if field == "stream" else "the prompt"
            raise InputError(f'{label}: extra_body cannot set "{field}". Set it in {where}.')

    if stream is None:
        stream = endpoint.settings.stream
    if stream is None:
        stream = _may_run_long(params)
    wire = kind(endpoint, model, params, streams=stream)
    wire.prefixes = prefixes
    if "" in wire.stops:
        raise InputError(f"{label}: a stop sequence is empty. Remove it from `stop`.")
    for name in ("temperature", "top_p"):
        if name in params and preset.ignores_sampling:
            wire.warn(f"ignores {name} {preset.ignores_sampling}")
    if "json_schema" in params and preset.self_hosted and not issubclass(kind, Chat):
        wire.warn(
            f"may ignore json_schema over the {kind.title} API, as llama.cpp does: "
            "`api: openai` is safer"
        )
    return wire


def _for_base_models(endpoint: Endpoint, form: str, label: str) -> type[Wire]:
    is_likelihood = form == LIKELIHOOD
    if endpoint.api != "openai":
        owner, fix = f"the {_FORMATS[endpoint.api].title} API", SCORING_SERVERS
        if endpoint.preset.likelihoods:
            fix = f"If this server is vLLM or llama.cpp, set providers.{endpoint.name}.api: openai."
    elif is_likelihood and not endpoint.preset.likelihoods:
        owner, fix = endpoint.name, SCORING_SERVERS
        if endpoint.may_queue and not endpoint.preset.self_hosted:
            fix = "If its URL leads to vLLM or llama.cpp, declare that under a name of your own."
    else:
        return Likelihood if is_likelihood else Completions
    lack = "cannot score given `continuations`" if is_likelihood else "takes no `completion` prompt"
    raise InputError(
        f"{label}: {owner} {lack}. {fix} To leave it out of that task, list the other models in "
        "the task's `models`."
    )


def _may_run_long(params: Params) -> bool:
    if "max_tokens" in params:
        return bool(params["max_tokens"] > _LONGEST_PLAIN_CAP)
    return params.get("reasoning_effort") in _LONG_EFFORTS
