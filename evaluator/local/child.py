"""The program that `server.serve` starts. It lives only while its standard input is open.

The system closes that pipe however the parent ends, SIGKILL included. The argument is the model's
path. Once it is loaded, the address and a new key go to standard output.
"""

import os
import secrets
import sys
import threading
from typing import Any

_CONTEXT_TOKENS = 8192
_PROMPT_CACHE_MIB = 1024


def main() -> None:
    key = secrets.token_urlsafe(24)
    watcher = threading.Thread(target=_exit_with_parent, daemon=True)
    watcher.start()
    with os.fdopen(os.dup(1), "w") as parent:
        os.dup2(2, 1)  # whatever llama.cpp prints belongs in the log
        server = _start(sys.argv[1], key)
        print(server.listening_address, key, file=parent)
    watcher.join()


def _exit_with_parent() -> None:
    while os.read(0, 1):
        pass
    os._exit(0)


def _start(model: str, key: str) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = model
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [key]
    params.ui = False
    # On a CPU more slots are no faster, and make a reply depend on which calls ran beside it.
    params.n_parallel = 1
    params.n_ctx = _CONTEXT_TOKENS
    # A run alternates between its prompts, so their shared beginnings must outlast the slot's.
    params.cache_ram_mib = _PROMPT_CACHE_MIB
    params.slot_prompt_similarity = 0  # or a slot that matches a little hides a better match there
    # Flash attention rounds differently according to how much of a prompt was cached, which
    # would make a reply depend on the calls before it.
    params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    return xllamacpp.Server(params)


if __name__ == "__main__":
    main()
