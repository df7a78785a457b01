"""What a sweep file can say about providers, parameters and prices."""

from typing import Any, Literal, TypeAlias

from pydantic import Field

from evaluator.core.schema import Section

Api: TypeAlias = Literal["openai", "responses", "anthropic", "gemini"]


class Parameters(Section):
    """Generation parameters, with the same names for all providers. `null` unsets one."""

    max_tokens: int | None = Field(None, gt=0)
    """The cap on output tokens, reasoning included."""
    temperature: float | None = Field(None, ge=0)
    """The sampling temperature."""
    top_p: float | None = Field(None, ge=0, le=1)
    """The share of probability that is sampled from."""
    stop: str | list[str] | None = None
    """Texts at which the reply ends."""
    seed: int | None = None
    """The model's own seed, which rises by one with each repeat."""
    reasoning_effort: str | None = None
    """Such as `none`, `low` or `high`."""
    json_schema: dict[str, Any] | None = None
    """A JSON Schema that the reply must follow."""
    tool_choice: str | None = Field(None, min_length=1)
    """`auto`, `none`, `required` or a tool's name."""
    logprobs: int | None = Field(None, ge=0)
    """Keep each token's log-probability, with this many alternatives."""
    extra_body: dict[str, Any] | None = None
    """Fields merged into the request body as they are."""


class Quota(Section):
    """Limits to stay within. Those left out are learned from the provider."""

    rpm: float | None = Field(None, gt=0)
    """Requests a minute."""
    tpm: float | None = Field(None, gt=0)
    """Tokens a minute."""
    concurrency: int | None = Field(None, gt=0)
    """The most calls in flight at once."""


class ProviderSettings(Quota):
    """Adjusts a preset or declares an endpoint. `${NAME}` in URLs and headers is a variable."""

    api: Api | None = None
    """`openai`, `responses`, `anthropic` or `gemini`. By default the preset's, or `openai`."""
    base_url: str | list[str] | None = Field(None, repr=False)
    """The URL that the API's own SDK takes, or a list of replicas."""
    script: Any = None
    """`file.py:name`, in place of `base_url`: a script for the fake provider."""
    api_key_env: str | None = None
    """The environment variable that holds the key."""
    headers: dict[str, str] = Field(default_factory=dict, repr=False)
    """Extra request headers."""
    proxy: str | None = Field(None, repr=False)
    """A proxy's URL, or `""` for none. By default the environment's proxy variables decide."""
    ca_file: str | None = None
    """A PEM file of further certificate authorities to trust."""
    stream: bool | None = None
    """Whether to stream. By default only calls that may run long do."""
    timeout: float = Field(600, gt=0)
    """Seconds for one whole attempt."""
    max_retries: int = Field(8, ge=0)
    """Retries of a failed call, not counting those in an outage."""
    outage_wait: float | None = Field(None, ge=0)
    """Seconds to wait out an outage. By default 7,200, or 30 to 65 before the first reply."""
    cap_includes_reasoning: bool | None = None
    """Whether `max_tokens` bounds all billed output, which a budget relies on."""
    batch: bool | None = None
    """Whether `--batch` uses its batch API. By default the preset knows, or the server is asked."""
    batch_size: int | None = Field(None, gt=0)
    """The most calls in one batch. By default as many as the API takes."""
    prompt_cache: bool | None = None
    """Whether to mark and warm long shared prefixes. By default on for hosted providers."""
    models: dict[str, Quota] = Field(default_factory=dict)
    """Quotas of single models, by name. The provider's own is shared by all."""

    def check(self) -> None:
        if self.script is not None and self.base_url:
            raise ValueError("give either script or base_url")
        if isinstance(self.base_url, list) and not (self.base_url and all(self.base_url)):
            raise ValueError("base_url is an empty list, or holds an empty URL. List each replica.")


class PriceSettings(Section):
    """US dollars per million tokens."""

    input: float = Field(ge=0)
    """For input."""
    output: float = Field(ge=0)
    """For output, reasoning included."""
    cached: float | None = Field(None, ge=0)
    """For input read from the provider's cache. By default `input`."""
    cache_written: float | None = Field(None, ge=0)
    """For input written to that cache. By default `input`."""
