"""The baseline: aiohttp and orjson, with no limiter, retry, checkpoint, cost or report.

    python bench/bare_loop.py URL ROWS OUT CONCURRENCY [--tuned] [--stream] [--ca PEM]

`--tuned` adds what our own client has: uvloop, a parsed URL and no cookie jar.
"""

import argparse
import asyncio
import ssl
from pathlib import Path
from typing import Any

import aiohttp
import orjson
from yarl import URL


async def _streamed(response: aiohttp.ClientResponse) -> str:
    events = [line[6:] async for line in response.content if line.startswith(b"data: {")]
    choices = [choice for event in events for choice in orjson.loads(event)["choices"]]
    return "".join(choice["delta"].get("content") or "" for choice in choices)


async def _run(options: argparse.Namespace) -> None:
    address = f"{options.url}/chat/completions"
    url = URL(address) if options.tuned else address
    headers = {"Content-Type": "application/json"}
    trust = ssl.create_default_context(cafile=options.ca) if options.ca else True
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=options.concurrency, ssl=trust),
        cookie_jar=aiohttp.DummyCookieJar() if options.tuned else None,
    )

    async def work() -> None:
        for line in rows:
            row = orjson.loads(line)
            body: dict[str, Any] = {
                "model": "m",
                "messages": [{"role": "user", "content": row["question"]}],
                "max_tokens": 4096,
                "stream": options.stream,
            }
            async with session.post(url, data=orjson.dumps(body), headers=headers) as response:
                response.raise_for_status()
                if options.stream:
                    reply = await _streamed(response)
                else:
                    reply = orjson.loads(await response.read())["choices"][0]["message"]["content"]
            out.write(orjson.dumps({"reply": reply, "right": reply == row["answer"]}) + b"\n")

    with options.rows.open("rb") as rows, options.out.open("wb") as out:
        async with session:
            await asyncio.gather(*(work() for _ in range(options.concurrency)))


def main() -> None:
    parser = argparse.ArgumentParser()
    for name, kind in (("url", str), ("rows", Path), ("out", Path), ("concurrency", int)):
        parser.add_argument(name, type=kind)
    parser.add_argument("--tuned", action="store_true")
    parser.add_argument("--stream", action="store_true")
    parser.add_argument("--ca")
    options = parser.parse_args()
    if options.tuned:
        import uvloop

        uvloop.run(_run(options))
    else:
        asyncio.run(_run(options))


if __name__ == "__main__":
    main()
