"""Starts and stops the viewer."""

import os
import webbrowser
from os import PathLike
from threading import Thread
from typing import Self

from evaluator.core.errors import InputError
from evaluator.core.listener import HOST, Listener
from evaluator.viewer.server import Routes


class Viewer:
    """A viewer that serves at `url` until it is closed, or its `with` block or the program ends."""

    def __init__(self, listener: Listener) -> None:
        self._listener: Listener | None = listener
        self.url = f"http://{HOST}:{listener.port}/"

    def close(self) -> None:
        if self._listener:
            self._listener.close()
        self._listener = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Viewer({self.url!r})"


def view(*folders: str | PathLike[str], port: int = 0, browser: bool = True) -> Viewer:
    """Serve run folders, finished or live, in the background. Port 0 is any free one."""
    if not folders:
        raise InputError("There is nothing to view. Name one or more run folders.")
    app = Routes([os.fspath(each) for each in folders]).application()
    try:
        viewer = Viewer(Listener(app, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Choose another with "
            "--port, or leave that out for a free one."
        ) from None
    if browser:  # some browsers return only when they are closed
        Thread(target=webbrowser.open, args=[viewer.url], daemon=True).start()
    return viewer
