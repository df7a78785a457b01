"""evaluator list"""

from evaluator.cli.output import Format, FormatOption


def command(format: FormatOption = Format.TEXT) -> None:
    """List the built-in tasks, providers, scorers, prompts and starters."""
    from evaluator.core import jsonio
    from evaluator.core.layout import columns, wrapped
    from evaluator.sweep.catalogue import catalogue

    listed = catalogue()
    if format is Format.JSON:
        print(jsonio.pretty(listed))
        return
    print("Tasks: evaluator run TASK --model PROVIDER/MODEL")
    width = max(map(len, listed["tasks"])) + 2
    for name, description in listed["tasks"].items():
        print(wrapped(f"{name:<{width}}{description}", margin="  ", hanging=width))
    providers = [
        [f"  {name}", each["key_env"] or "no key", "set" if each["has_key"] else ""]
        for name, each in listed["providers"].items()
    ]
    print("\nProviders, with the variable that holds the key", columns(providers, left=3), sep="\n")
    for title, names in (
        ("Scorers", listed["scorers"]),
        ("Prompts: {builtin: NAME}", listed["prompts"]),
        ("Starters: evaluator init NAME", listed["starters"]),
    ):
        print(f"\n{title}", wrapped(", ".join(names), margin="  "), sep="\n")
