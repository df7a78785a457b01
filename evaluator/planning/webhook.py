"""Resolves the sweep's `notify` address. It is a secret, so no message quotes any of it."""

from evaluator.core.variables import VARIABLE, expand
from evaluator.data.dotenv import environment
from evaluator.providers.urls import is_valid_url
from evaluator.runs.open_run import OpenRun


def webhook_url(run: OpenRun, *, required: bool) -> str | None:
    """Return the checked address, if any. Unless it is `required`, its variables may be unset."""
    written, at = run.sweep.notify, run.origin.at("notify")
    if written is None:
        return None
    environ = environment(run.origin.folder, ".")
    for name in VARIABLE.findall(written):
        if not environ.get(name, "").strip():
            if not required:
                return None
            raise at.error(
                f"notify needs {name}. Set it in the environment or in a .env file, or remove "
                "`notify`."
            )
    url = expand(written.strip(), lambda name: environ[name].strip())
    if is_valid_url(url) and url.isprintable() and "${" not in url:
        return url
    raise at.error(
        "notify is not a valid URL. Give a webhook's whole address, from https://, or write "
        "${WEBHOOK_URL} and put the address in that variable."
    )
