"""Strips what models put around an answer, so that equal answers become equal text."""

import re
import string
import unicodedata

# Scripts written without spaces: Thai and Lao, Myanmar, Khmer, kana, Chinese characters.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
ARTICLES = frozenset({"a", "an", "the"})
SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b(?:Dr|Mr|Ms|St|Rs)\.)(?<!Mrs\.)\s|(?<=。)|\n")

# NFKC would do most of this, but it turns 2½ into 21/2 and 10² into 102.
_LOOK_ALIKES = {
    **{wide: chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)},
    **{ord(sign): "-" for sign in "−–‐‑﹣"},
    **{ord(sign): " " for sign in "\u00a0\u2007\u2009\u202f\u3000"},
    **{ord(sign): "" for sign in "\u200b\ufeff\ufe0f"},
    **{ord(sign): "'" for sign in "‘’"},
    **{ord(sign): '"' for sign in "“”„「」«»"},
    **{
        ord(sign): " " + unicodedata.normalize("NFKC", sign).replace("⁄", "/")
        for sign in "¼½¾⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"
    },
    **dict(zip(map(ord, "⁄٫٬【】İ"), "/.,[]I", strict=True)),
}
_RAISED = re.compile("[⁻⁰¹²³⁴-⁹]+")
_LOWERED = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_STYLED = r"\\(?:text(?:bf|it|rm)?|math(?:bf|rm|it)|boxed|fbox|mbox) ?\{([^{}]{0,400})\}"
_LATEX = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\\[,;: ]|\\q?quad", " "),
        (r"\\[()\[\]!]|\\(?:left|right|displaystyle)\b|\^\{?\\circ\}?", ""),
        (r"\\([%$_])", r"\1"),
        (r"\\(?:times|cdot)", "×"),
        (r"\\approx", "≈"),
        (_STYLED, r"\1"),
        (r"(?<=\d)(?=\\[dt]?frac)", " "),
        (r"\\[dt]?frac\{(-?[\d.,]{1,40})\}\{([\d.,]{1,40})\}", r"\1/\2"),
        (r"\\[dt]?frac(\d)(\d)", r"\1/\2"),
        (_STYLED, r"\1"),
    ]
]
_BRACED = re.compile(r"\{(,)\}|(?<=\^)\{([-+]?\d{1,9})\}")
# A star between two operands is arithmetic.
_STARS = re.compile(r"((?<=\d)\*\*?(?=\d)|(?<=[a-z)])\*(?=[a-z\d(])|(?<= )\*(?= ))|\*+")
_WRAPPERS = {'"': '"', "'": "'", "_": "_"}
_FENCE = re.compile(r"```[a-z]{0,20}\n")
_PUNCTUATION = re.escape(string.punctuation.replace("-", "").replace(".", ""))
_NO_WORD = re.compile(
    r"(?:(?<!\d)|(?!.\d)|(?=,\d{3}(?!\d)))"  # a sign between digits stays: 1/2 is not 12
    rf"(?:[{_PUNCTUATION}\u2010-\u2027\u3001-\u3003\u3008-\u301f¡¿·،؟।]|\.(?!\d)|(?<=\w)-|-(?!\d))"
)
_JOINER = re.compile(r"_|(?<=[^\W\d]{2})-(?=[^\W\d])")
_TOKEN = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")


def plain(text: str) -> str:
    """The text without Markdown emphasis and LaTeX, with look-alike signs as ASCII."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_LOOK_ALIKES)
        text = _RAISED.sub(lambda run: "^" + run[0].translate(_LOWERED), text)
    if "{" in text:
        text = _BRACED.sub(r"\1\2", text)
    if "\\" in text:
        for pattern, replacement in _LATEX:
            text = pattern.sub(replacement, text)
    if text.count("*") > 1 or text.startswith("* "):
        text = _STARS.sub(r"\1", text)
    if "`" in text:
        text = _FENCE.sub("", text).replace("`", "")
    return text.replace("$", "")


def bare(text: str) -> str:
    """A short answer on one line, without decoration, outer quotes or a final full stop."""
    if text.isascii() and text.replace(" ", "").isalnum():
        return " ".join(text.split())
    core = " ".join(plain(text).split())
    for _ in range(3):  # as in `"__Paris__".`
        core = core.rstrip(".。 " if core[-2:-1].isdigit() else ".。! ")
        if len(core) < 3 or _WRAPPERS.get(core[0]) != core[-1]:
            break
        core = core[1:-1].lstrip()
    return core or text.strip()


def unjoined(text: str) -> str:
    """`partially_supported` and `partially-supported` as two words, at the same length."""
    return _JOINER.sub(" ", text) if "_" in text or "-" in text else text


def label_key(text: str) -> str:
    """What all the spellings of one label or option have in common."""
    return " ".join(unjoined(bare(text)).lower().split())


def tokens(text: str) -> list[str]:
    """Lower-cased words without punctuation and articles. Unspaced scripts give characters."""
    words = _TOKEN.findall(_NO_WORD.sub("", plain(text).casefold()))
    return [word for word in words if word not in ARTICLES] or words
