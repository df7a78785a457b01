"""What a sweep file can say about providers, parameters and prices."""

from typing import Any, Literal, TypeAlias

from pydantic import Field

from evaluator.core.schema import Section

Api: TypeAlias = Literal["openai", "responses", "anthropic", "gemini"]


class Parameters(Section):
    """Generation parameters, under one set of names for all providers. `null` unsets one."""

    max_tokens: int | None = Field(None, gt=0)
    """The cap on output tokens, reasoning included."""
    temperature: float | None = Field(None, ge=0)
    top_p: float | None = Field(None, ge=0, le=1)
    stop: str | list[str] | None = None
    seed: int | None = None
    """The model's own seed. Repeat k sends seed + k."""
    reasoning_effort: str | None = None
    json_schema: dict[str, Any] | None = None
    """A JSON Schema that the reply must follow."""
    tool_choice: str | None = Field(None, min_length=1)
    """`auto`, `none`, `required` or a tool's name. It is sent only on calls that have tools."""
    logprobs: int | None = Field(None, ge=0)
    """Keep each token's log-probability, and those of this many of the likeliest tokens."""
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
    """Adjusts a preset or declares an endpoint. Its quota is shared by all its models."""

    api: Api | None = None
    """The wire format. By default the preset's, or `openai`."""
    base_url: str | list[str] | None = Field(None, repr=False)
    """In the form that the API's own SDK takes, or a list of replicas' URLs.

    `${NAME}` stands for an environment variable.
    """
    script: Any = None
    """`file.py:name`, in place of `base_url`: a script with which the fake provider plays it."""
    api_key_env: str | None = None
    """The environment variable that holds the key."""
    headers: dict[str, str] = Field(default_factory=dict, repr=False)
    """Extra request headers. `${NAME}` stands for an environment variable."""
    proxy: str | None = Field(None, repr=False)
    """A proxy's URL. By default HTTPS_PROXY, HTTP_PROXY and NO_PROXY decide."""
    ca_file: str | None = None
    """A PEM file of certificate authorities to trust beside the system's."""
    stream: bool | None = None
    """By default, only calls that may run long are streamed."""
    timeout: float = Field(600, gt=0)
    """Seconds for one whole attempt."""
    max_retries: int = Field(8, ge=0)
    outage_wait: float | None = Field(None, ge=0)
    """Seconds to wait out an outage: by default two hours, or 30 before the first reply."""
    cap_includes_reasoning: bool | None = None
    """Whether `max_tokens` bounds all that is billed. If in doubt, a budget lets few calls out."""
    batch: bool | None = None
    """Whether `--batch` uses its batch API. By default a preset knows, and any other is asked."""
    batch_size: int | None = Field(None, gt=0)
    """The most calls in one batch. By default as many as the API takes."""
    prompt_cache: bool | None = None
    """Whether long prefixes that calls share are marked and warmed. By default, if it is hosted."""
    models: dict[str, Quota] = Field(default_factory=dict)
    """One model's own quota."""

    def check(self) -> None:
        if self.script is not None and self.base_url:
            raise ValueError("give either script or base_url")
        if isinstance(self.base_url, list) and not (self.base_url and all(self.base_url)):
            raise ValueError("base_url is an empty list, or holds an empty URL. List each replica.")


class PriceSettings(Section):
    """US dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(None, ge=0)
    """For input that was read from the provider's cache. By default the input price."""
    cache_written: float | None = Field(None, ge=0)
    """For input that was written to the provider's cache. By default the input price."""
