"""A run writes to stderr from one background thread, so a blocked stream stops only that thread."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from evaluator.core.background import Background

writer = Background()


@contextmanager
def warnings_in_background() -> Iterator[None]:
    """Have `writer` call the handlers of our logger, whoever installed them."""
    logger = logging.getLogger("evaluator")

    def hand_over(record: logging.LogRecord) -> bool:
        writer.submit(lambda: logger.callHandlers(record))
        return False

    logger.addFilter(hand_over)
    try:
        yield
    finally:
        logger.removeFilter(hand_over)
