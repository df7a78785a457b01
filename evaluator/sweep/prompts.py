"""Reads the files that prompts name."""

from pathlib import Path

from evaluator.core.errors import InputError, unknown
from evaluator.data.text import read_text
from evaluator.sweep.builtins import prompt_files
from evaluator.sweep.origin import SourceLocation
from evaluator.sweep.prompt_settings import MessageTemplate, Prompt


def inline(prompt: Prompt, origin: SourceLocation, reading: tuple[Path, ...] = ()) -> Prompt:
    """Return the prompt with every file read in, and with `messages` in place of `text`."""
    if prompt.steps:
        steps = [
            inline(step, origin.at("steps", n), reading) for n, step in enumerate(prompt.steps)
        ]
        steps = [inner for step in steps for inner in step.steps or [step]]
        if other := next((step.form for step in steps if not step.messages), None):
            raise origin.error(f"a step cannot have `{other}`. Give it a text or `messages`.")
        return Prompt(steps=steps)
    if prompt.file or prompt.builtin:
        read = _read(_find(prompt, origin), origin, reading)
        example_reply = prompt.example_reply or read.example_reply
        return read if read.steps else read.model_copy(update={"example_reply": example_reply})
    if not prompt.text:
        return prompt
    message = MessageTemplate(role="user", content=prompt.text)
    return Prompt(messages=[message], example_reply=prompt.example_reply)


def _find(prompt: Prompt, origin: SourceLocation) -> Path:
    if prompt.file:
        return origin.folder / prompt.file
    files = prompt_files()
    if prompt.builtin not in files:
        raise origin.error(unknown("built-in prompt", str(prompt.builtin), files))
    return files[prompt.builtin]


def _read(file: Path, origin: SourceLocation, reading: tuple[Path, ...]) -> Prompt:
    if file.resolve() in reading:
        raise origin.error(f"the prompt file {file} includes itself. Remove that step.")
    try:
        if file.suffix.lower() in (".yaml", ".yml", ".json"):
            inside, value = SourceLocation.of_file(file)
            value = {"messages": value} if isinstance(value, list) else value
            return inline(inside.validate(Prompt, value), inside, (*reading, file.resolve()))
        # Editors end a file with a newline that its author did not mean to send.
        text = read_text(file).removesuffix("\n")
    except InputError as error:
        raise origin.error(str(error)) from None
    if not text.strip():
        raise origin.error(f"the prompt file {file} is empty. Write the prompt into it.")
    return inline(Prompt(text=text), origin)
