"""Serves a provider that has a `script` from the fake provider, for as long as a start lasts."""

from collections.abc import Iterator
from contextlib import contextmanager

from evaluator.core.errors import InputError
from evaluator.fake import FakeProvider
from evaluator.planning.resolved_model import ResolvedModel
from evaluator.providers.endpoint import resolve_endpoint
from evaluator.runs.open_run import OpenRun
from evaluator.usercode.functions import describe, load_function


@contextmanager
def served(run: OpenRun, model: ResolvedModel) -> Iterator[ResolvedModel]:
    """Yield the model at a fake provider's address. If the script raised, say so at the end."""
    name, settings = model.endpoint.name, model.endpoint.settings
    fake = FakeProvider(load_function(settings.script), record=False)
    fake.start()
    try:
        own = settings.model_copy(update={"base_url": fake.url(model.endpoint.api)})
        endpoint = resolve_endpoint(name, own, {})
        yield ResolvedModel(model.name, endpoint, run, batch=model.batch)
    finally:
        fake.stop()
    if error := fake.script_error:
        raise InputError(f"providers.{name}.script raised {describe(error)}")
