"""The providers that need no declaration. All that sets one apart is data in this file."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from evaluator.providers.settings import Api

CREDENTIALS_ENV = "GOOGLE_APPLICATION_CREDENTIALS"


@dataclass(frozen=True, slots=True)
class Preset:
    """A provider's address, variables and quirks."""

    base_url: str = ""
    """Empty where only the user can know it."""
    url_env: str | None = None
    """A variable that replaces `base_url`."""
    key_envs: tuple[str, ...] = ()
    """The first one that is set holds the key."""
    api: Api = "openai"
    root_path: str = ""
    """Added to a URL that has no path."""
    key_header: str | None = None
    """In place of the API's usual header."""
    header_envs: tuple[tuple[str, str], ...] = ()
    """Headers that are sent when their variable is set."""
    cloud: Literal["bedrock", "vertex"] | None = None
    """`clouds.py` fills in its address and API for each model."""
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
    lacks_media: tuple[str, ...] = ()
    """Kinds of media that its API has, and it does not take."""
    ignores_sampling: str = ""
    """When it takes temperature and top_p without effect, as the end of a warning."""
    likelihoods: Literal["echo", "llama.cpp"] | None = None
    """How it scores a given text, if it can. With `echo`, it may yet turn out to be llama.cpp."""
    wraps_completions: bool = False
    """It may apply a model's template even to a completion."""

    # Its dialect of Chat Completions.
    cap_field: str = "max_tokens"
    seed_field: str = "seed"
    max_stops: int | None = None
    has_developer_role: bool = False
    asks_for_stream_usage: bool = True
    reasoning_beside_output: bool = False
    call_id_pattern: str = ".+"
    needs_reasoning_content: bool = False
    """Every turn with tool calls must have that field, even if it is empty."""
    has_mistral_parts: bool = False
    logprobs_is_count: bool = False
    min_top_logprobs: int = 0
    """With fewer alternatives asked for, it sends no log-probabilities at all."""
    tools_need_responses: bool = False
    """From GPT-5.4 on, its models take tools together with reasoning only over Responses."""
    routes: bool = False
    """It picks a host for each call, and must be told to pick one that has the parameters."""

    @property
    def credential_envs(self) -> tuple[str, ...]:
        """The variables that hold its key, or name a file that does."""
        return (CREDENTIALS_ENV,) if self.cloud == "vertex" else self.key_envs


def _hosted(prefix: str, base_url: str, **quirks: Any) -> Preset:
    """Describe a provider whose variables are PREFIX_API_KEY and PREFIX_BASE_URL."""
    return Preset(base_url, f"{prefix}_BASE_URL", (f"{prefix}_API_KEY",), **quirks)


_NEW_GEMINI = "from Gemini 3.6 Flash and 3.5 Flash-Lite on"
_OPENAI_DIALECT: dict[str, Any] = {
    "tokens_counted": "reserved",
    "cap_field": "max_completion_tokens",
    "max_stops": 4,
    "has_developer_role": True,
    "tools_need_responses": True,
}
_LLAMA_CPP: dict[str, Any] = {
    "self_hosted": True,
    "lacks_media": ("file",),
    "min_top_logprobs": 1,
    "likelihoods": "llama.cpp",
}

# An endpoint that a sweep declares: nothing is known of it, so nothing is assumed.
DECLARED = Preset(self_hosted=True, has_schemas=False, has_batches=None, likelihoods="echo")

PRESETS: Mapping[str, Preset] = {
    "openai": _hosted(
        "OPENAI",
        "https://api.openai.com/v1",
        has_batches=True,
        header_envs=(
            ("OpenAI-Organization", "OPENAI_ORG_ID"),
            ("OpenAI-Project", "OPENAI_PROJECT_ID"),
        ),
        **_OPENAI_DIALECT,
    ),
    "azure": Preset(
        url_env="AZURE_OPENAI_ENDPOINT",
        key_envs=("AZURE_OPENAI_API_KEY",),
        root_path="/openai/v1",
        key_header="api-key",
        **_OPENAI_DIALECT,
    ),
    "anthropic": _hosted(
        "ANTHROPIC", "https://api.anthropic.com", api="anthropic", has_batches=True
    ),
    "google": Preset(
        "https://generativelanguage.googleapis.com",
        "GOOGLE_GEMINI_BASE_URL",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        api="gemini",
        has_batches=True,
        tokens_counted="input",
        ignores_sampling=_NEW_GEMINI,
    ),
    # Without schemas, so that the judges of sweeps that declare these names keep their keys.
    "bedrock": Preset(
        url_env="BEDROCK_BASE_URL",
        key_envs=("AWS_BEARER_TOKEN_BEDROCK",),
        cloud="bedrock",
        has_schemas=False,
        cap_field="max_completion_tokens",
    ),
    "vertex": Preset(
        url_env="GOOGLE_VERTEX_BASE_URL",
        cloud="vertex",
        has_schemas=False,
        ignores_sampling=_NEW_GEMINI,
    ),
    "deepseek": _hosted(
        "DEEPSEEK",
        "https://api.deepseek.com",
        has_schemas=False,
        lacks=("seed", "json_schema"),
        ignores_sampling="while the model thinks, which it does by default",
        max_stops=16,
        needs_reasoning_content=True,
    ),
    "openrouter": _hosted(
        "OPENROUTER",
        "https://openrouter.ai/api/v1",
        has_schemas=False,
        routes=True,
        wraps_completions=True,
    ),
    "groq": _hosted(
        "GROQ",
        "https://api.groq.com/openai/v1",
        root_path="/openai/v1",
        has_schemas=False,
        requests_per_day=True,
        lacks=("logprobs",),
        lacks_media=("file", "audio"),
        cap_field="max_completion_tokens",
        max_stops=4,
    ),
    "together": _hosted(
        "TOGETHER",
        "https://api.together.ai/v1",
        has_schemas=False,
        logprobs_is_count=True,
        likelihoods="echo",
        min_top_logprobs=1,
    ),
    "mistral": _hosted(
        "MISTRAL",
        "https://api.mistral.ai/v1",
        seed_field="random_seed",
        asks_for_stream_usage=False,
        call_id_pattern="[a-zA-Z0-9]{9}",
        has_mistral_parts=True,
    ),
    "xai": _hosted("XAI", "https://api.x.ai/v1", max_stops=4, reasoning_beside_output=True),
    "vllm": Preset(
        "http://127.0.0.1:8000/v1",
        "VLLM_BASE_URL",
        root_path="/v1",
        self_hosted=True,
        lacks_media=("file",),
        likelihoods="echo",
    ),
    "llamacpp": Preset("http://127.0.0.1:8080/v1", "LLAMACPP_BASE_URL", **_LLAMA_CPP),
    "ollama": Preset(
        "http://127.0.0.1:11434/v1",
        "OLLAMA_BASE_URL",
        root_path="/v1",
        self_hosted=True,
        lacks=("tool_choice",),
        wraps_completions=True,
        lacks_media=("file",),
    ),
    # The embedded llama.cpp server. It has an address once it is started.
    "local": Preset(**_LLAMA_CPP),
}
