"""A scriptable provider on loopback that speaks all four APIs, for tests and benchmarks.

It runs on its own thread. `fake.url(api)` is the base URL for "openai" (the default), "responses",
"anthropic" or "gemini", and the providers' own SDKs can talk to it.

A script, sync or async, takes a `Request` and returns text, an `Answer` or a `Fault`. The default
echoes the prompt or, if tools are offered, calls the first and replies with its result. A script
runs on the server's event loop, so it waits with `delay` or `asyncio.sleep`. If it raises, the
caller gets a 500, and the error is raised again when the `with` block ends.

As at the real APIs, a request gets a 400 if signed reasoning is lost or changed, or if a tool call
is not followed by its result. A marked prefix of 1,024 tokens or more is billed as cached.

For a likelihood, `request.prompt` is the context and the continuation together. Return the same
`Answer(likelihoods={" Lima": -0.5, ...})` for all of a row's calls, since over llama.cpp's routes
the script is called for each token.

Options of `FakeProvider`:
    latency          Seconds before each answer.
    key              Calls without it are refused. The error echoes the wrong key.
    parallel         It works on this many calls, and queues the rest.
    port, ssl        By default a free port, and no TLS.
    record           False keeps no requests, and `attempt` stays 0.
    echo             The server that it plays for likelihoods: "vllm", "together", "llama.cpp",
                     or "ignored" for one that ignores `echo` in silence.
    rpm, tpm         The quota, shared by all models. A call beyond it gets a 429, costs no quota
                     and does not reach the script.
    enforce          By a token "bucket", a "sliding" window or a "fixed" one.
    window, burst    The window's seconds, or those that the bucket holds; the bucket's requests.
    tokens_counted   "used", "reserved" (the input and the cap) or "input".
    limit_headers, retry_after   Whether it states its limits, and how long to wait.

While it runs:
    script, latency, echo, key   Can be assigned. `set_quota(rpm=...)` starts a new, unused quota.
    stop(), start()              Drop every connection; listen again on the same port.
    requests, calls              Every well-formed request, and their number.
    refused, answered, tokens    The quota's 429s; the answers, and their tokens.
    active, peak                 The calls in progress or queued: now, and at most.
    batches                      The batch APIs' state. A batch's calls reach the script when it
                                 ends, with no quota or latency, and their results come shuffled.
                                 Gemini's takes a file, and no inline requests.

To serve more routes, add them to `routes` before starting. A handler can use `check_key`,
`receive` and `consult`. On a thread, each connection takes two of the process's open files.
"""

from evaluator.fake.script import Answer, Fault, Request, Script
from evaluator.fake.server import FakeProvider

__all__ = ["Answer", "FakeProvider", "Fault", "Request", "Script"]
