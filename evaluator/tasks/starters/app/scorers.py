"""Kept apart from app.py, so that editing a scorer does not call the application again."""


def retrieved(row: dict[str, str], reply: str, output: dict[str, list[str]]) -> bool:
    """Whether the right page was among those that the application found."""
    return row["page"] in output["pages"]
