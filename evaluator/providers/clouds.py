"""Bedrock and Vertex, whose address depends on the account and whose API depends on the model."""

import re
from collections.abc import Callable
from dataclasses import replace

from evaluator.core.errors import InputError
from evaluator.providers.presets import Preset
from evaluator.providers.settings import Api

_VERTEX_PATHS = {
    "gemini": "/v1beta1/{}/publishers/google",
    "anthropic": "/v1/{}/publishers/anthropic",
    "openai": "/v1/{}/endpoints/openapi",
    "responses": "/v1/{}/endpoints/openapi",
}


def for_model(
    preset: Preset,
    model: str,
    api: Api | None,
    read: Callable[[str], str],
    lacks: Callable[[str, str], None],
) -> Preset:
    """Fill in a cloud's address and API. `read` gives a variable; `lacks` notes an unset one."""

    def name_in(variable: str) -> str:
        value = read(variable)
        if not re.fullmatch(r"([a-z0-9.-]+:)?[a-z0-9-]*", value):  # it decides where keys go
            raise InputError(f"{variable} must be an id, of small letters, digits and hyphens.")
        return value

    if api is None and "claude" in model:
        api = "anthropic"
    if preset.cloud == "bedrock":
        region = name_in("AWS_REGION") or name_in("AWS_DEFAULT_REGION")
        if not (region or read(preset.url_env or "")):
            lacks("AWS_REGION", "its address")
        url = f"https://bedrock-mantle.{region}.api.aws" if region else ""
        path = "/anthropic" if api == "anthropic" else "/openai/v1"
        return replace(preset, base_url=url, root_path=path, api=api or "openai")

    project = name_in("GOOGLE_CLOUD_PROJECT")
    location = name_in("GOOGLE_CLOUD_LOCATION") or "global"
    if not project:
        lacks("GOOGLE_CLOUD_PROJECT", "its address")
    api = api or ("openai" if "/" in model else "gemini")
    url = f"https://{_vertex_host(location)}.googleapis.com" if project else ""
    path = _VERTEX_PATHS[api].format(f"projects/{project}/locations/{location}")
    ignores = preset.ignores_sampling if api == "gemini" else ""
    return replace(preset, base_url=url, root_path=path, api=api, ignores_sampling=ignores)


def _vertex_host(location: str) -> str:
    if location == "global":
        return "aiplatform"
    return f"aiplatform.{location}.rep" if location in ("us", "eu") else f"{location}-aiplatform"
