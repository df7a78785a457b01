"""Each call in flight holds a socket, and the usual limit on open files is only 256 or 1,024."""

import logging
from contextlib import suppress

_log = logging.getLogger("evaluator")
_OTHER_FILES = 96  # logs, snapshots, libraries


def fit_to_file_limit(ceilings: dict[str, int]) -> dict[str, int]:
    """Raise the limit as far as these concurrencies need. If it will not rise, lower them."""
    try:
        import resource
    except ImportError:  # Windows has no such limit
        return ceilings
    wanted = sum(ceilings.values()) + _OTHER_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return ceilings
    with suppress(ValueError, OSError):
        raised = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
        soft = raised
    if soft >= wanted:
        return ceilings
    sockets = max(soft - _OTHER_FILES, soft // 4)
    _log.warning(
        f"The limit on open files is {soft} and cannot be raised from here, so at most {sockets} "
        f"calls run at once. For more, raise it with `ulimit -n {wanted}`."
    )
    return {lane: max(1, n * sockets // sum(ceilings.values())) for lane, n in ceilings.items()}
