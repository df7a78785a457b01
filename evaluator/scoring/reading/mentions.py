"""Finds where a text names a question's options, by their words or their letters."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from string import ascii_uppercase
from typing import NamedTuple

from evaluator.core.text import UNSPACED, bare, label_key, plain, unjoined

_WORD_CHAR = rf"[^\W{UNSPACED}]"
_LETTER = re.compile(
    rf"(?<!{_WORD_CHAR})(?<![°^\\])(?<![A-Za-z]['.])"
    rf"(?:[(\[]{{1,2}}([A-Za-z])[)\]]{{1,2}}|([A-Z])(?!{_WORD_CHAR}|'[a-z]|\.[A-Za-z]|[-+]\w|\+)\)?"
    r"|^([a-z])(?:\)|(?=\.?$|\.\s)))"
)
_LABEL_END = re.compile(r"[.:,]? ?(?:- )?[(\"']?(?:(?:the|an?) (?=\w))?")
_STARTS_INSIDE = re.compile(rf"(?<={_WORD_CHAR}){_WORD_CHAR}|(?<=\d[.,/])\d|(?<=[-^])\d|(?<=\.)\d")
_ENDS_INSIDE = re.compile(rf"(?<={_WORD_CHAR})(?:{_WORD_CHAR}|'s?(?<=s)\b|\+)|(?<=\d)[.,/^]\d")
# "A", "I" and "no" are everyday words, unless what follows shows them to be a name.
# "A:" alone is the label of an answer, as "Q:" is that of a question. "a." opens a list of steps.
_EVERYDAY = re.compile(
    r"A:|a[.)] (?!because|since)\w|(?![Nn][Oo] (?:it|I|s?he|they|there|that|this|the)\b)"
    r"(?:A|I|[Nn]o|NO) (?!(?:is|was|or|and|nor|because|since|but|seems|looks|fits|best)\b)\w"
)
_NAMES_LETTER = ("option ", "choice ", "letter ", "选项")
_ARTICLE = re.compile(r"^(?:the|an?) (?=\w\w)")
_SPACES = re.compile(r"[^\S\n]{2,}|[^\S\n ]")


class Mention(NamedTuple):
    start: int
    end: int
    option: int
    loose: bool = False  # a capital letter with nothing to mark it, as in "vitamin C"


class Options:
    """One question's options. Equal ones share the index of the first."""

    def __init__(self, texts: tuple[str, ...], is_lettered: bool) -> None:
        self.texts = texts
        self.is_lettered = is_lettered
        """Whether the model is known to have seen them under the letters A, B, C and so on."""
        self.first = [texts.index(text) for text in texts]
        self.keys = [label_key(text) for text in texts]

    def named(self, text: str) -> int | None:
        """The option that is exactly this text. Letter case counts only where it has to."""
        if text in self.texts:
            return self.texts.index(text) if text else None
        key = label_key(text)
        fits = {self.first[n] for n, known in enumerate(self.keys) if known == key and key}
        if len(fits) > 1:
            fits = {n for n in fits if bare(self.texts[n]) == bare(text)}
        return fits.pop() if len(fits) == 1 else None

    @cached_property
    def phrases(self) -> list[str]:
        """What to look for in running text: "the trophy" is also "a trophy"."""
        short = [_ARTICLE.sub("", key) for key in self.keys]
        return short if len(set(short)) == len(set(self.keys)) else self.keys

    @cached_property
    def positions(self) -> dict[str, int]:
        """Map A to the first option, and so on."""
        by_position = zip(ascii_uppercase, self.first, strict=False)
        return {letter: n for letter, n in by_position if self.texts[n]}

    @cached_property
    def letters(self) -> dict[str, int]:
        """The positions, and over them the options whose text is a letter."""
        own = {key.upper(): self.first[n] for n, key in enumerate(self.keys) if _is_letter(key)}
        return self.positions | own

    def by_letter(self, letter: str, *, is_marked: bool) -> int:
        """The option that one of `letters` means, which may be its position or its text."""
        own = self.named(letter)
        position = self.positions.get(letter.upper())
        if own is None or position is None:
            return self.letters[letter.upper()] if own is None else own
        if not self.is_lettered and all(map(_is_letter, self.keys)):
            return own
        if is_marked or (letter.isupper() and (self.is_lettered or self.texts[own].islower())):
            return position
        return own


@lru_cache(maxsize=1024)
def options_of(texts: tuple[str, ...], is_lettered: bool = False) -> Options:
    return Options(texts, is_lettered)


def shows_letters(question: str, options: Options) -> bool:
    """Whether the question lists the first two options after their letters."""
    return all(
        re.search(rf"\b{letter}[.):]{{1,2}}\s{{1,4}}{re.escape(text)}", question)
        for letter, text in zip("AB", options.texts, strict=False)
    )


def _is_letter(key: str) -> bool:
    return len(key) == 1 and key.isascii() and key.isalpha()


def searchable(text: str) -> str:
    """The text in the spelling of `Options.keys`, but with its letter case and its lines."""
    return _SPACES.sub(" ", unjoined(plain(text))).strip()


def mentions(text: str, options: Options) -> list[Mention]:
    """In order. "Joe" inside "Joe's uncle" is no mention of Joe."""
    lowered = text.lower()
    found = [*_by_letter(text, lowered, options), *_by_words(text, lowered, options)]
    kept: list[Mention] = []
    for mention in sorted(found, key=lambda mention: (mention.start, -mention.end)):
        if not kept or mention.start >= kept[-1].end:
            kept.append(mention)
    return kept


def _by_letter(text: str, lowered: str, options: Options) -> Iterator[Mention]:
    for match in _LETTER.finditer(text):
        written = match[1] or match[2] or match[3]
        letter = written.upper()
        if letter not in options.letters:
            continue
        index = ascii_uppercase.index(letter)
        gap = _LABEL_END.match(lowered, match.end())
        if gap and gap[0] and index < len(options.texts) and options.texts[index]:
            end = gap.end() + len(options.phrases[index])
            labels = lowered.startswith(options.phrases[index], gap.end())
            if labels and not _ENDS_INSIDE.match(lowered, end):  # "B. Paris" is one mention
                end += text.startswith(")", end)
                yield Mention(match.start(), end, options.first[index])
                continue
        if not _EVERYDAY.match(text, match.start()):
            is_marked = match[0] != written or lowered.endswith(_NAMES_LETTER, 0, match.start())
            option = options.by_letter(written, is_marked=is_marked)
            yield Mention(*match.span(), option, loose=match[0] == letter)


def _by_words(text: str, lowered: str, options: Options) -> Iterator[Mention]:
    for option, phrase in enumerate(options.phrases):
        if not phrase or _is_letter(phrase) or options.first[option] != option:
            continue
        has_twin = options.phrases.count(phrase) > options.first.count(option)
        for start in _occurrences(phrase, lowered):
            end = start + len(phrase)
            if phrase == "no" and _EVERYDAY.match(text, start):
                continue
            if not has_twin or options.named(text[start:end]) == option:
                yield Mention(start, end, option)


def _occurrences(phrase: str, text: str) -> Iterator[int]:
    start = text.find(phrase)
    while start >= 0:
        end = start + len(phrase)
        if not _STARTS_INSIDE.match(text, start) and not _ENDS_INSIDE.match(text, end):
            yield start
        start = text.find(phrase, end)
