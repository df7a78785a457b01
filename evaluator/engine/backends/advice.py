"""What to tell the user when a lane is parked: the provider's words, then the way on."""

from evaluator.core.calls import Cause, Failure
from evaluator.core.request import Call
from evaluator.planning.models import ResolvedModel
from evaluator.providers.wires import how_to_unset


def advice(failure: Failure, model: ResolvedModel, call: Call) -> str:
    said = failure.message.rstrip(". ") + (f" (HTTP {failure.status})." if failure.status else ".")
    return f"{said} {_way_on(failure, model, call)}"


def _way_on(failure: Failure, model: ResolvedModel, call: Call) -> str:
    endpoint = model.endpoint
    section = f"providers.{endpoint.name}"
    match failure.cause:
        case Cause.PARAMETER:
            name = failure.parameter
            if name == "stream":
                return f"It refuses to stream. {how_to_unset(name)}"
            if "judge" not in call.labels:
                line = f"- {{model: {model.name}, params: {{{name}: null}}}}"
                return f'It refuses "{name}". Change that, or unset it for this model: `{line}`'
            fix = (
                "Set `structured: false` on" if name not in call.caller.params else "Remove it from"
            )
            return f'It refuses "{name}". {fix} the scorer "{call.labels["judge"]}".'
        case Cause.AUTH:
            variable = endpoint.settings.api_key_env or " or ".join(endpoint.preset.key_envs)
            if variable:
                return f"Check the key in {variable}, and what it may use."
            return f"No key variable is set. Name one in {section}.api_key_env."
        case Cause.BILLING:
            return "The account is out of credit or over its spending limit: check its billing."
        case Cause.DAILY_QUOTA:
            return "The day's quota is spent. Run again once it has reset."
        case Cause.NO_MODEL:
            return (
                f'Check the model\'s name, "{model.own_name}", and the URL {endpoint.public_url}.'
            )
        case Cause.ADDRESS:
            return f"Check {section}.base_url."
        case Cause.REJECTED:
            return (
                "Every request so far was rejected alike. Check the parameters and the prompt. "
                "If those rows are at fault, run again to go on with the others."
            )
        case _:
            return (
                "It did not recover in time. Check the server and its URL, or set "
                f"{section}.outage_wait to wait longer."
            )
