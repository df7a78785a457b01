"""evaluator status"""

from pathlib import Path

from evaluator.cli.output import FolderArgument, Format, FormatOption


def command(folder: FolderArgument, format: FormatOption = Format.TEXT) -> None:
    """Show the progress, spend and trouble of a live or stopped run."""
    from evaluator.core import jsonio
    from evaluator.terminal.status import read_status, status_json, status_text

    path = Path(folder)
    state, status = read_status(path)
    if format is Format.JSON:
        print(jsonio.pretty(status_json(state, status)))
    else:
        print(status_text(path, state, status))
