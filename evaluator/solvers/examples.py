"""Renders a plain text for a base model, with the task's few-shot examples before it."""

from evaluator.core.templates import Template, TemplateError, template
from evaluator.trial.protocols import Names

_BETWEEN_EXAMPLES = "\n\n"


class Examples:
    """Writes each example as the prompt, the delimiter and its answer, as lm-eval does."""

    def __init__(self, reply: str | None, delimiter: str) -> None:
        self._reply, self._delimiter = template(reply) if reply else None, delimiter

    def before(self, prompt: Template, names: Names) -> str:
        if self._reply is None:
            return ""
        if "examples" not in names:
            raise TemplateError("has an example_reply, but its task has no examples. Add them.")
        texts = ((prompt.render(e, names), self._reply.render(e, names)) for e in names["examples"])
        return "".join(
            question + self._delimiter * (not question[-1:].isspace()) + answer + _BETWEEN_EXAMPLES
            for question, answer in texts
        )
