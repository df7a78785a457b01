"""Recorded exchanges with real providers, as we read them and as the official SDKs do."""

import gzip
import json
from collections import Counter
from typing import NamedTuple

import anthropic
import httpx2
import openai
import pytest
from google import genai

from evaluator.core.calls import Cause, Failure
from tests.providers.helpers import APIS, lab, streamed

pytestmark = pytest.mark.slow

HELLO = [{"role": "user", "content": "hello"}]


class Reading(NamedTuple):
    """What an SDK made of a 200. `reason` is in the API's own words."""

    text: str
    reason: str | None
    calls_built_in: bool  # and no function
    input: int | None
    output: int | None
    cached: int | None


class Sdks:
    """The three clients, on an in-process transport that answers with `exchange`."""

    def __init__(self):
        self.exchange = None
        http = httpx2.Client(transport=httpx2.MockTransport(self._answer))
        options = {"api_key": "k", "base_url": "http://lab.test", "max_retries": 0}
        self._openai = openai.OpenAI(http_client=http, **options)
        self._anthropic = anthropic.Anthropic(http_client=http, **options)
        transport = {"base_url": "http://lab.test", "httpx_client": http}
        self._google = genai.Client(api_key="k", vertexai=False, http_options=transport)

    def _answer(self, request):
        status, headers, body = map(self.exchange.get, ("status", "headers", "response"))
        return httpx2.Response(status, headers=headers, content=body.encode())

    def openai(self, stream):
        reply = self._openai.chat.completions.create(model="m", messages=HELLO, stream=stream)
        # The SDK passes on text, or JSON of any shape, without an error.
        if not stream and getattr(reply, "choices", None) is None:
            return Reading("", "no reply", False, None, None, None)
        chunks = list(reply) if stream else [reply]
        choices = [choice for chunk in chunks for choice in chunk.choices or ()]
        messages = [choice.delta if stream else choice.message for choice in choices]
        usages = [
            chunk.usage or getattr(chunk, "x_groq", {}).get("usage") for chunk in reversed(chunks)
        ]
        usage = openai.types.CompletionUsage.construct(**dict(next(filter(None, usages), {})))
        return Reading(
            "".join(_chat_text(message.content) for message in messages),
            next(filter(None, (choice.finish_reason for choice in choices)), None),
            _only_built_in(bool(call.function) for m in messages for call in m.tool_calls or ()),
            usage.prompt_tokens,
            # Google's compatible API counts thinking in the total alone.
            usage.total_tokens and usage.total_tokens - usage.prompt_tokens,
            usage.prompt_tokens_details and usage.prompt_tokens_details.cached_tokens,
        )

    def responses(self, stream):
        reply = self._openai.responses.create(model="m", input="hello", stream=stream)
        if stream:
            reply = [event.response for event in reply if hasattr(event, "response")][-1]
        reply.output = [item for item in reply.output if getattr(item, "phase", "") != "commentary"]
        usage = reply.usage
        return Reading(
            reply.output_text,
            reply.incomplete_details.reason if reply.status == "incomplete" else reply.status,
            _only_built_in(
                item.type == "function_call"
                for item in reply.output
                if item.type.endswith(("_call", "_approval_request"))
            ),
            usage and usage.input_tokens,
            usage and usage.output_tokens,
            usage and usage.input_tokens_details.cached_tokens,
        )

    def anthropic(self, stream):
        options = {"model": "m", "messages": HELLO, "max_tokens": 9}
        if stream:
            with self._anthropic.beta.messages.stream(**options) as events:
                reply = events.get_final_message()
        else:
            reply = self._anthropic.beta.messages.create(**options)
        usage = reply.usage
        cached, written = usage.cache_read_input_tokens, usage.cache_creation_input_tokens
        return Reading(
            "".join(block.text for block in reply.content if block.type == "text"),
            reply.stop_reason,
            _only_built_in(
                b.type == "tool_use" for b in reply.content if b.type.endswith("tool_use")
            ),
            usage.input_tokens + (cached or 0) + (written or 0),
            usage.output_tokens,
            cached,
        )

    def gemini(self, stream):
        models, options = self._google.models, {"model": "m", "contents": "hello"}
        if stream:
            chunks = list(models.generate_content_stream(**options))
        else:
            chunks = [models.generate_content(**options)]
        last, parts = chunks[-1], [part for chunk in chunks for part in chunk.parts or ()]
        reason = last.candidates[0].finish_reason if last.candidates else None
        usage = last.usage_metadata
        prompt = (usage.prompt_token_count or 0) + (usage.tool_use_prompt_token_count or 0)
        return Reading(
            "".join(chunk.text or "" for chunk in chunks),
            (reason or last.prompt_feedback.block_reason).value,
            _only_built_in(
                bool(p.function_call)
                for p in parts
                if p.function_call or p.tool_call or p.executable_code
            ),
            prompt,
            usage.total_token_count and usage.total_token_count - prompt,
            usage.cached_content_token_count,
        )


def _only_built_in(are_functions):
    return set(are_functions) == {False}


def _chat_text(content):
    if isinstance(content, list):  # Mistral's parts, which the SDK passes on as they are
        return "".join(part["text"] for part in content if part["type"] == "text")
    return content or ""


FINISHES = {
    **dict.fromkeys(("stop", "completed", "complete", "end_turn", "stop_sequence", "STOP"), "stop"),
    **dict.fromkeys(("tool_calls", "tool_use", None), "stop"),  # Snowflake gives no reason
    **dict.fromkeys(("length", "max_output_tokens", "max_tokens", "MAX_TOKENS"), "length"),
    **dict.fromkeys(("content_filter", "SAFETY", "MODEL_ARMOR", "PROHIBITED_CONTENT"), "refusal"),
    **dict.fromkeys(("queued", "in_progress"), Cause.SERVER),
    "no reply": Cause.MALFORMED,
    "UNEXPECTED_TOOL_CALL": "stop",
}
# By the SDK's error: its code where we tell more apart than it does, or else its status.
CAUSES = {
    "model_not_found": Cause.NO_MODEL,
    "400": Cause.REJECTED,
    "404": Cause.NO_MODEL,
    "429": Cause.RATE_LIMIT,
}


def theirs(sdks, api, stream):
    """Return the finish or cause, the text and the counts that follow from the SDK's reading."""
    try:
        text, reason, calls_built_in, prompt, output, cached = getattr(sdks, api)(stream)
    except (openai.APIError, anthropic.APIError, genai.errors.APIError) as error:
        code = str(getattr(error, "code", None))
        if code == "tool_use_failed":
            return "stop", "", (None, None, 0)
        return CAUSES.get(code) or CAUSES[str(error.status_code)], None, None
    finish = Cause.TOOL_CALL if calls_built_in and not text.strip() else FINISHES[reason]
    if finish in (Cause.SERVER, Cause.MALFORMED):
        return finish, None, None
    counts = (prompt or None, (output or 0) if prompt or output else None, cached or 0)
    return finish, None if finish is Cause.TOOL_CALL else text, counts


def ours(wire, exchange, stream):
    body = exchange["response"].encode()
    if stream:
        outcome = streamed(wire, *(body[at : at + 1000] for at in range(0, len(body), 1000)))
    else:
        outcome = wire.decode(exchange["status"], exchange["headers"], body)
    counts = outcome.usage and outcome.usage[:3]
    if isinstance(outcome, Failure):
        return outcome.cause, None, counts
    return outcome.finish, outcome.text, counts


# The SDK raises OpenRouter's "Token limit reached", which follows a reply that ended at the cap.
# That reply has 11 tokens of reasoning in an output of 10.
TRUNCATED = ((Cause.REJECTED, None, None), ("length", "", (43, 11, 0)))


@pytest.mark.filterwarnings("ignore::UserWarning")  # of values that are newer than the SDK
@pytest.mark.parametrize("api", APIS)
def test_every_recorded_exchange_is_read_as_the_official_sdk_reads_it(public_data, api):
    sdks, wire, endings, differences = Sdks(), lab(api), Counter(), []
    with gzip.open(public_data / "exchanges/exchanges.jsonl.gz") as file:
        exchanges = [each for each in map(json.loads, file) if each["api"] == api]
    for sdks.exchange in exchanges:
        stream = "event-stream" in sdks.exchange["headers"]["content-type"]
        expected, read = theirs(sdks, api, stream), ours(wire, sdks.exchange, stream)
        endings[read[0]] += 1
        if read != expected and (expected, read) != TRUNCATED:
            differences.append((sdks.exchange["recording"], expected, read))
    assert differences == []
    assert endings["stop"] > 100
