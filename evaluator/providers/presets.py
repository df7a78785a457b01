"""The providers that need no declaration. All that sets one apart is data in this file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from evaluator.providers.settings import Api


@dataclass(frozen=True, slots=True)
class Preset:
    api: Api = "openai"
    base_url: str = ""
    """Empty where only the user can know it."""
    key_envs: tuple[str, ...] = ()
    """The first one that is set holds the key."""
    url_env: str | None = None
    """A variable that replaces `base_url`."""
    root_path: str = ""
    """Added to a URL that has no path."""
    key_header: str | None = None
    """In place of the API's usual header."""
    header_envs: tuple[tuple[str, str], ...] = ()
    """Headers that are sent when their variable is set."""
    self_hosted: bool = False
    """It has no price list, and may queue requests instead of refusing them."""
    has_schemas: bool = True
    """It is known to hold replies to a JSON schema, so a judge gets one unasked.

    Changing this for a released preset would change its judges' keys.
    """
    has_batches: bool | None = False
    """It has its wire format's batch API. None: the server is asked."""
    tokens_counted: Literal["used", "reserved", "input"] = "used"
    """What its token quota counts. "reserved" is the token cap, up front and with no refund."""
    requests_per_day: bool = False
    """Its headers about requests count a day, not a minute."""
    lacks: tuple[str, ...] = ()
    """Parameters that it cannot carry."""
    may_ignore: tuple[tuple[str, str], ...] = ()
    """Parameters that it takes without effect, and when."""

    # Its dialect of Chat Completions.
    cap_field: str = "max_tokens"
    seed_field: str = "seed"
    most_stops: int | None = None
    has_developer_role: bool = False
    asks_for_stream_usage: bool = True
    reasoning_beside_output: bool = False
    routes: bool = False
    """It picks a host for each call, and must be told to pick one that has the parameters."""


def _sampling_ignored(when: str) -> tuple[tuple[str, str], ...]:
    return (("temperature", when), ("top_p", when))


_OPENAI_DIALECT = Preset(
    tokens_counted="reserved",
    cap_field="max_completion_tokens",
    most_stops=4,
    has_developer_role=True,
)

# An endpoint that a sweep declares: nothing is known of it, so nothing is assumed.
DECLARED = Preset(self_hosted=True, has_schemas=False, has_batches=None)

PRESETS: Mapping[str, Preset] = {
    "openai": replace(
        _OPENAI_DIALECT,
        base_url="https://api.openai.com/v1",
        key_envs=("OPENAI_API_KEY",),
        url_env="OPENAI_BASE_URL",
        has_batches=True,
        header_envs=(
            ("OpenAI-Organization", "OPENAI_ORG_ID"),
            ("OpenAI-Project", "OPENAI_PROJECT_ID"),
        ),
    ),
    "azure": replace(
        _OPENAI_DIALECT,
        key_envs=("AZURE_OPENAI_API_KEY",),
        url_env="AZURE_OPENAI_ENDPOINT",
        root_path="/openai/v1",
        key_header="api-key",
    ),
    "anthropic": Preset(
        "anthropic",
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY",),
        "ANTHROPIC_BASE_URL",
        has_batches=True,
    ),
    "google": Preset(
        "gemini",
        "https://generativelanguage.googleapis.com",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        "GOOGLE_GEMINI_BASE_URL",
        has_batches=True,
        tokens_counted="input",
        may_ignore=_sampling_ignored("from Gemini 3.6 Flash and 3.5 Flash-Lite on"),
    ),
    "deepseek": Preset(
        "openai",
        "https://api.deepseek.com",
        ("DEEPSEEK_API_KEY",),
        "DEEPSEEK_BASE_URL",
        has_schemas=False,
        lacks=("seed", "json_schema"),
        may_ignore=_sampling_ignored("while the model thinks, which it does by default"),
        most_stops=16,
    ),
    "openrouter": Preset(
        "openai",
        "https://openrouter.ai/api/v1",
        ("OPENROUTER_API_KEY",),
        "OPENROUTER_BASE_URL",
        has_schemas=False,
        routes=True,
    ),
    "groq": Preset(
        "openai",
        "https://api.groq.com/openai/v1",
        ("GROQ_API_KEY",),
        "GROQ_BASE_URL",
        root_path="/openai/v1",
        has_schemas=False,
        requests_per_day=True,
        cap_field="max_completion_tokens",
        most_stops=4,
    ),
    "together": Preset(
        "openai",
        "https://api.together.ai/v1",
        ("TOGETHER_API_KEY",),
        "TOGETHER_BASE_URL",
        has_schemas=False,
    ),
    "mistral": Preset(
        "openai",
        "https://api.mistral.ai/v1",
        ("MISTRAL_API_KEY",),
        "MISTRAL_BASE_URL",
        seed_field="random_seed",
        asks_for_stream_usage=False,
    ),
    "xai": Preset(
        "openai",
        "https://api.x.ai/v1",
        ("XAI_API_KEY",),
        "XAI_BASE_URL",
        most_stops=4,
        reasoning_beside_output=True,
    ),
    "vllm": Preset("openai", "http://127.0.0.1:8000/v1", (), "VLLM_BASE_URL", self_hosted=True),
    "llamacpp": Preset(
        "openai", "http://127.0.0.1:8080/v1", (), "LLAMACPP_BASE_URL", self_hosted=True
    ),
    "ollama": Preset(
        "openai", "http://127.0.0.1:11434/v1", (), "OLLAMA_BASE_URL", self_hosted=True
    ),
    # The embedded llama.cpp server. It has an address once it is started.
    "local": Preset(self_hosted=True),
}
