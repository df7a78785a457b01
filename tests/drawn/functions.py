"""The user's code in drawn sweeps, which name it by this file or pass it as callables."""

import json
from urllib.request import ProxyHandler, Request, build_opener


def double(n: int) -> int:
    """Double a number."""
    return 2 * n


def label(n: int, row) -> str:
    """Label a number."""
    if n % 4 == 0:
        raise ValueError("no label")
    return f"{row['group']}-{n}"


def application(text, row):
    """Ask the fake provider, so that it sees every call that is paid for."""
    messages = [{"role": "system", "content": str(row)}, {"role": "user", "content": text}]
    body = {"model": "function", "messages": messages}
    request = Request(row["url"], json.dumps(body).encode())
    with build_opener(ProxyHandler({})).open(request) as response:
        answer = json.load(response)
    return {"text": answer["choices"][0]["message"]["content"], "usage": answer["usage"]}


def is_right(row, reply):
    return reply == str(row["n"])


def lengths(row, reply, transcript):
    return {"reply": len(reply), "messages": len(transcript)}
