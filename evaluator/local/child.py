"""The program that `server.serve` starts. It lives only while its standard input is open.

The system closes that pipe however the parent ends, SIGKILL included. The settings arrive on it
as a line of JSON, and the address goes back on standard output once the model is loaded.
"""

import json
import os
import sys
import threading
from typing import Any

_PROMPT_CACHE_MIB = 1024


def main() -> None:
    settings = json.loads(sys.stdin.buffer.readline())
    watcher = threading.Thread(target=_exit_with_parent, daemon=True)
    watcher.start()
    with os.fdopen(os.dup(1), "w") as parent:
        os.dup2(2, 1)  # whatever llama.cpp prints belongs in the log
        server = _start(settings)
        print(server.listening_address, file=parent)
    watcher.join()


def _exit_with_parent() -> None:
    while os.read(0, 1):
        pass
    os._exit(0)


def _start(settings: dict[str, Any]) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = settings["model"]
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [settings["key"]]
    params.ui = False
    params.n_parallel = settings["slots"]
    params.n_ctx = settings["slots"] * settings["context"]
    # A run alternates between its prompts, so their shared beginnings must outlast the slot's.
    params.cache_ram_mib = _PROMPT_CACHE_MIB
    params.slot_prompt_similarity = 0  # or a slot that matches a little hides a better match there
    # Flash attention rounds differently according to how much of a prompt was cached, which
    # would make a reply depend on the calls before it.
    params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    return xllamacpp.Server(params)


if __name__ == "__main__":
    main()
