"""What to tell the user when a provider's failure parks a model's lane."""

from evaluator.core.calls import Action, Cause, Failure
from evaluator.core.request import ModelConfig
from evaluator.engine.limits.breaker import announced_end
from evaluator.planning.resolved_model import ResolvedModel
from evaluator.providers.formats import SCORING_SERVERS
from evaluator.providers.wires import how_to_unset


def advice(failure: Failure, model: ResolvedModel, config: ModelConfig | None = None) -> str:
    """Quote the provider, and then say what to do."""
    said = failure.message.rstrip(". ") + (f" (HTTP {failure.status})." if failure.status else ".")
    return f"{said} {_fix(failure, model, config)}"


def _fix(failure: Failure, model: ResolvedModel, config: ModelConfig | None) -> str:
    endpoint = model.endpoint
    section = f"providers.{endpoint.name}"
    if failure.cause is Cause.PARAMETER:
        name = failure.parameter
        if name == "stream":
            return f"It refuses to stream. {how_to_unset(name)}"
        if name == "echo":
            return f"It cannot score given `continuations`. {SCORING_SERVERS}"
        if config is None or config.judge is None:
            line = f"- {{model: {model.name}, params: {{{name}: null}}}}"
            return f'It refuses "{name}". Change that, or unset it for this model: `{line}`'
        fix = "Set `structured: false` on" if name not in config.params else "Remove it from"
        return f'It refuses "{name}". {fix} the scorer "{config.judge}".'
    variable = endpoint.settings.api_key_env or " or ".join(endpoint.preset.key_envs)
    if failure.cause is Cause.AUTH and endpoint.needs_token:
        return "Check the Google credentials, and that they may use Vertex AI in this project."
    if failure.cause is Cause.AUTH and not variable:
        return f"No key variable is set. Name one in {section}.api_key_env."
    url = ", ".join(endpoint.public_urls)
    fixes = {
        Cause.AUTH: f"Check the key in {variable}, and what it may use.",
        Cause.BILLING: "The account is out of credit or over its spending limit: check billing.",
        Cause.DAILY_QUOTA: "The day's quota is spent. Run again once it has reset.",
        Cause.NO_MODEL: f'Check the model\'s name, "{model.own_name}", and the URL {url}.',
        Cause.ADDRESS: f"Check {section}.base_url.",
    }
    if failure.cause.action is Action.FAIL:
        return (
            "Different rows were refused one after another, so none has failed permanently. Check "
            "the parameters and the prompt. If those rows are to blame, run again to go on."
        )
    if failure.cause not in fixes and (until := announced_end(failure)):
        return f"It asks to wait {until}. Run again then, or set {section}.outage_wait to wait."
    return fixes.get(failure.cause) or (
        "It did not recover in time. Check the server and its URL, or set "
        f"{section}.outage_wait to wait longer."
    )
