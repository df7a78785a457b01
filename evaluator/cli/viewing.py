"""The command that serves runs to a browser."""

import os
import signal
import time
from contextlib import suppress
from typing import Annotated

import evaluator
from evaluator.cli.options import argument, option
from evaluator.cli.output import tell


def view(
    folders: Annotated[list[str], argument("DIR", "Run folders, finished or live.")],
    port: Annotated[
        int, option("--port P", "By default a free one.", min=0, max=65535, show_default=False)
    ] = 0,
    no_browser: Annotated[bool, option("--no-browser", "Only print the address.")] = False,
) -> None:
    """Read results and every reply in a browser, also while a run goes on. Only reads."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` leaves it ignored
    viewer = evaluator.view(*folders, port=port, browser=not no_browser)
    with suppress(KeyboardInterrupt):
        print(viewer.url, flush=True)
        tell("Serving on this machine only. Stop with Ctrl-C.")
        while True:
            time.sleep(3600)
    os._exit(0)  # there is nothing to save, and a run that is being scored would delay the exit
