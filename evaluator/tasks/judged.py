"""What the judge tasks share: a source's two rows, and choices that depend on its content alone."""

import re
from collections.abc import Iterable

from evaluator.core.text import ARTICLES
from evaluator.tasks.columns import Prepared, digest


def judged_rows(
    source: str, question: str, candidates: dict[str, str], *, full: str, reduced: str
) -> Prepared:
    """Make a row for each of `candidates`, which maps a verdict to an answer that earns it."""
    for verdict, reply in candidates.items():
        yield {
            # People who relabel the rows see the id, so it must not give the verdict away.
            "id": digest(source, reply),
            "source": source,
            "question": question,
            "reply": reply,
            "gold": verdict,
            "reference_full": full,
            "reference_reduced": reduced,
            "reference_none": "",
        }


def whole_and_part(
    source: str, question: str, replies: tuple[str, str], heading: str, lines: list[str], *salt: str
) -> Prepared:
    """Make the rows of a whole and a partial reply. The reduced reference has half the `lines`."""
    candidates = dict(zip(("supported", "partially_supported"), replies, strict=True))
    full, reduced = (f"{heading}\n{bullets(each)}" for each in (lines, half(lines, source, *salt)))
    return judged_rows(source, question, candidates, full=full, reduced=reduced)


def shuffled(texts: Iterable[str], *salt: str) -> list[str]:
    return sorted(texts, key=lambda text: digest(*salt, text))


def half(texts: list[str], *salt: str) -> list[str]:
    """A random half of distinct texts, rounded up, in their order."""
    kept = set(shuffled(texts, *salt)[: (len(texts) + 1) // 2])
    return [text for text in texts if text in kept]


def bullets(texts: Iterable[str]) -> str:
    return "\n".join(f"- {text}" for text in texts)


def words(text: str) -> list[str]:
    """The text without letter case, punctuation and articles."""
    return [word for word in re.findall(r"\w+", text.casefold()) if word not in ARTICLES]


# A label needs certainty, so a doubtful text passes neither of these two tests.


def surely_names(text: str, aliases: Iterable[str]) -> bool:
    """Whether the text has some alias, as whole words and in order."""
    spaced = f" {' '.join(words(text))} "
    return any(f" {' '.join(parts)} " in spaced for parts in map(words, aliases) if parts)


def surely_omits(text: str, aliases: Iterable[str]) -> bool:
    """Whether the text has no alias, even with its words apart, reordered or inside longer ones."""
    folded = text.casefold()
    return not any(all(word in folded for word in words(alias)) for alias in aliases)
