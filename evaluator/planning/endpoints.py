"""Which server made each stored reply, so that another run can tell whether it may take it.

Local weights, scripts, functions and services with a written address need no record: all that
decides their replies is in their keys.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from evaluator.core.key import fingerprint
from evaluator.core.request import LOCAL, ApplicationConfig, ModelConfig
from evaluator.core.variables import SECRET_NAME
from evaluator.data.dotenv import environment
from evaluator.planning.models import location_of
from evaluator.planning.resolved_model import ResolvedModel
from evaluator.runs.open_run import OpenRun
from evaluator.store.index import Kind
from evaluator.store.lines import Line
from evaluator.sweep.service import public_url


class Server(NamedTuple):
    """Where a run sends one model's calls."""

    name: str  # in a manifest's `endpoints`
    urls: list[str]  # of its replicas; empty while its address is not set


def servers_of(run: OpenRun, models: Mapping[str, ResolvedModel]) -> dict[int, Server]:
    """Return, by model code, each model and service whose keys do not say where it is."""
    configs = {config.code: config for config in run.all_configs()}
    found = {code: _server(run, config, models) for code, config in configs.items()}
    return {code: server for code, server in found.items() if server}


def record_servers(run: OpenRun, servers: Mapping[int, Server], *, same_endpoint: bool) -> None:
    """Note each server in the manifest, and for one that has moved, where its old replies end.

    A provider's model that has stored replies must keep at least one of its URLs.
    """
    manifest, entries = run.manifest, run.logs.calls.index.entries
    models = {config.code: config.model for config in run.configs()}
    for code, (name, urls) in servers.items():
        if not urls:
            continue
        before = manifest.endpoints.get(name, "").split() or urls
        has_moved = set(before).isdisjoint(urls) and code in models and not same_endpoint
        if has_moved and code in entries["model"][entries["kind"] == Kind.REPLY]:
            raise location_of(run, models[code]).error(
                f"the stored replies of {models[code]} came from {', '.join(before)}, and its URL "
                f"is now {', '.join(urls)}. If that serves the same model, pass --same-endpoint. "
                "If not, give the model a new `revision`."
            )
        if set(before) != set(urls):
            earlier = [*manifest.earlier_endpoints.get(name, []), (len(entries), " ".join(before))]
            manifest.earlier_endpoints = manifest.earlier_endpoints | {name: earlier}
        manifest.endpoints[name] = " ".join(urls)


def made_at(manifest: Mapping[str, Any], name: str, line_id: int, line: Line) -> str:
    """Return the URLs, with spaces between, of the server that made a reply of this manifest."""
    if "reused" in line:
        return str(line["reused"].get("endpoint", ""))
    earlier = manifest.get("earlier_endpoints", {}).get(name, ())
    latest = manifest.get("endpoints", {}).get(name, "")
    return str(next((urls for end, urls in earlier if line_id < end), latest))


def _server(
    run: OpenRun, config: ModelConfig, models: Mapping[str, ResolvedModel]
) -> Server | None:
    if isinstance(config, ApplicationConfig):
        return _service(run, config)
    endpoint = models[config.model].endpoint
    if config.provider == LOCAL or endpoint.settings.script:
        return None
    return Server(f"{config.model}@{config.revision or ''}", endpoint.public_urls)


def _service(run: OpenRun, config: ApplicationConfig) -> Server | None:
    """Stand for a service by a hash of its variables that are not secret, which keys leave out."""
    service = next(model.http for model in run.sweep.models if model.label == config.lane)
    used = service.model_copy(update={"headers": {}}).variables if service else []
    if not (names := [name for name in used if not SECRET_NAME.search(name)]):
        return None
    environ = environment(run.origin.folder, ".")
    values = {name: public_url(environ.get(name, "")) for name in names}
    urls = [f"variables-{fingerprint(values)[:12]}"] if all(values.values()) else []
    return Server(f"{config.fingerprint}@{config.revision or ''}", urls)
