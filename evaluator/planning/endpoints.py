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
from evaluator.planning.resolved_model import ResolvedModel
from evaluator.runs.open_run import OpenRun
from evaluator.store.lines import Line
from evaluator.sweep.service import public_url


class Server(NamedTuple):
    """Where a run sends one model's calls."""

    name: str  # in a manifest's `endpoints`
    urls: list[str]  # of its replicas; empty while its address is not set


def servers_of(run: OpenRun, models: Mapping[str, ResolvedModel]) -> dict[int, Server]:
    """By model code, for each model and service whose keys do not say where it is."""
    configs = {config.code: config for config in run.all_configs()}
    found = {code: _server(run, config, models) for code, config in configs.items()}
    return {code: server for code, server in found.items() if server}


def record_servers(run: OpenRun, servers: Mapping[int, Server], before: Mapping[str, str]) -> None:
    """Note each server in the manifest, and for one that has moved, where its old replies end."""
    manifest, lines = run.manifest, len(run.logs.calls.index)
    for name, urls in (server for server in servers.values() if server.urls):
        manifest.endpoints[name] = " ".join(urls)
        if name in before and set(before[name].split()) != set(urls):
            earlier = [*manifest.earlier_endpoints.get(name, []), (lines, before[name])]
            manifest.earlier_endpoints = manifest.earlier_endpoints | {name: earlier}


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
    """A key has `${NAME}` as it is written. The values are recorded as a hash, without secrets."""
    service = next(model.http for model in run.sweep.models if model.label == config.lane)
    used = service.model_copy(update={"headers": {}}).variables if service else []
    if not (names := [name for name in used if not SECRET_NAME.search(name)]):
        return None
    environ = environment(run.origin.folder, ".")
    values = {name: public_url(environ.get(name, "")) for name in names}
    urls = [f"variables-{fingerprint(values)[:12]}"] if all(values.values()) else []
    return Server(f"{config.fingerprint}@{config.revision or ''}", urls)
