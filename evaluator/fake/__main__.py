"""The fake provider as a process, so that a benchmark does not count its CPU time."""

import argparse
import random
import signal
import ssl
import sys
import threading
from inspect import signature
from typing import get_args

from evaluator.core.errors import InputError
from evaluator.fake import Answer, FakeProvider, Fault, Request, Script
from evaluator.fake.agent import play
from evaluator.fake.quota import Counting, Enforcement
from evaluator.fake.script import Echo
from evaluator.providers.settings import Api

# Each of these is transient, so the call should be tried again.
FAULTS = {
    "429": Fault(429, retry_after=0.1),
    "500": Fault(500),
    "503": Fault(503),
    "reset": Fault.reset(),
    "cut": Fault.cut(),
    "html": Fault.html(),
    "hang": Fault.hang(),
    "inside-200": Fault.inside_200(),
    "blank": Fault.blank(),
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m evaluator.fake",
        description="Serve a fake provider on loopback. The first line of output is its URL.",
    )
    add = parser.add_argument
    add("--port", type=int, default=0, help="by default a free one")
    add("--api", choices=get_args(Api), default="openai", help="whose base URL to print")
    add("--latency", type=float, default=0, help="seconds before each reply")
    add("--parallel", type=int, help="serve this many at once and queue the rest")
    add("--rpm", type=float, help="requests a minute")
    add("--tpm", type=float, help="tokens a minute")
    add("--enforce", choices=get_args(Enforcement), default="bucket")
    add("--window", type=float, default=1, help="seconds over which the quota is enforced")
    add("--burst", type=float, help="requests that the bucket holds")
    add("--tokens-counted", choices=get_args(Counting), default="used")
    add("--limit-headers", action=argparse.BooleanOptionalAction, default=True)
    add("--retry-after", action=argparse.BooleanOptionalAction, default=True)
    add("--echo", choices=get_args(Echo), default="vllm", help="how a prompt is scored")
    add("--reply", metavar="TEXT", help="by default the prompt is echoed")
    add("--reply-bytes", metavar="N", type=int, default=0, help="pad replies in front to this size")
    add("--tool-turns", metavar="N", type=int, default=1, help="of calls, if tools are offered")
    add("--faults", metavar="SHARE", type=float, default=0, help="the share of calls that fail")
    add("--fault-kinds", nargs="+", choices=FAULTS, default=list(FAULTS))
    add("--seed", type=int, default=0, help="of the faults")
    add("--api-key", help="refuse requests without this key")
    add("--cert", metavar="PEM", help="serve HTTPS with this certificate")
    add("--key", metavar="PEM", help="the certificate's private key")
    return parser


def _script(options: argparse.Namespace) -> Script:
    chance = random.Random(options.seed)
    faults = [FAULTS[kind] for kind in options.fault_kinds]
    filler = "word " * (options.reply_bytes // 5 + 1)

    def script(request: Request) -> str | Answer | Fault:
        if chance.random() < options.faults:
            return chance.choice(faults)
        played = play(request, options.tool_turns)
        if isinstance(played, Answer):
            return played
        text: str = played if options.reply is None else options.reply
        room = options.reply_bytes - len(text.encode(errors="replace"))
        return filler[-room:] + text if room > 0 else text

    return script


def _allow_many_connections() -> None:
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = 10_240 if hard == resource.RLIM_INFINITY else hard  # macOS refuses more
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most), hard))


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    if not 0 <= options.faults <= 1:
        parser.error("--faults is a share, from 0 to 1")
    if options.key and not options.cert:
        parser.error("--key goes with --cert. For the key that callers must give, use --api-key")
    _allow_many_connections()
    try:
        tls = None
        if options.cert:
            tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            tls.load_cert_chain(options.cert, options.key)
        # Flags are named after FakeProvider's options, but --key is the certificate's.
        shared = vars(options).keys() & signature(FakeProvider).parameters.keys()
        settings = {name: getattr(options, name) for name in shared} | {"key": options.api_key}
        fake = FakeProvider(_script(options), ssl=tls, record=False, **settings)
        fake.start()
    except (InputError, OSError, OverflowError) as error:
        parser.error(str(error))
    stopped = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopped.set())
    with fake:
        print(fake.url(options.api), flush=True)
        stopped.wait()


if __name__ == "__main__":
    main()
