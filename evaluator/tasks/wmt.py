"""WMT: each sentence with its reference translation and its two languages."""

import re
from collections.abc import Mapping

from evaluator.core.rows import Row
from evaluator.tasks.columns import Copies, Prepared, Record, records, warn_of_default

_LANGUAGES = {
    "cs": "Czech",
    "de": "German",
    "en": "English",
    "es": "Spanish",
    "et": "Estonian",
    "fi": "Finnish",
    "fr": "French",
    "gu": "Gujarati",
    "hi": "Hindi",
    "ja": "Japanese",
    "kk": "Kazakh",
    "ko": "Korean",
    "lt": "Lithuanian",
    "lv": "Latvian",
    "ro": "Romanian",
    "ru": "Russian",
    "tr": "Turkish",
    "uk": "Ukrainian",
    "zh": "Chinese",
}
_TOKENIZERS = {"zh": "zh", "ja": "ja-mecab", "ko": "ko-mecab"}  # as sacrebleu chooses them
_CHINESE = re.compile("[\u4e00-\u9fff]")


def from_english(rows: list[Row]) -> Prepared:
    return _prepared(rows, is_into_english=False)


def into_english(rows: list[Row]) -> Prepared:
    return _prepared(rows, is_into_english=True)


def _prepared(rows: list[Row], is_into_english: bool) -> Prepared:
    """A `translation` holds both languages, so only it needs to be told the direction."""
    copies, plain = Copies(), [row for row in rows if row.get("translation") is None]
    usual = _usual_pair(plain, is_into_english)
    warn_of_default("WMT", plain, "pair", usual)
    for record in records("WMT", rows):
        if record.row.get("translation") is None:
            pair = record.optional("pair") or usual
            source, reference = record.text("source"), record.text("reference")
        else:
            pair, source, reference = _sides(record, is_into_english)
        start, _, end = pair.partition("-")
        if not (start and end):
            raise record.error('needs two languages in its "pair", as in en-de')
        columns = copies.identify(pair, source) | {
            "pair": pair,
            "source": source,
            "reference": reference,
            "source_language": _LANGUAGES.get(start, start),
            "target_language": _LANGUAGES.get(end, end),
            "tokenizer": _TOKENIZERS.get(end, "13a"),
        }
        yield record.rewritten(columns)


def _sides(record: Record, is_into_english: bool) -> tuple[str, str, str]:
    """Return the pair, the source and the reference of a row with a `translation`."""
    given = record.row["translation"]
    texts = (
        {code: text for code, text in given.items() if text} if isinstance(given, Mapping) else {}
    )
    if len(texts) != 2:
        raise record.error('needs two texts in "translation", as in {"de": ..., "en": ...}')
    start, end = sorted(texts, key=lambda code: (code == "en") == is_into_english)
    return f"{start}-{end}", str(texts[start]).strip(), str(texts[end]).strip()


def _usual_pair(rows: list[Row], is_into_english: bool) -> str:
    """The pair of rows that name none: English with German, or with Chinese by its script."""
    side = "source" if is_into_english else "reference"
    chinese = sum(bool(_CHINESE.search(str(row.get(side)))) for row in rows)
    other = "zh" if 2 * chinese > len(rows) else "de"
    return f"{other}-en" if is_into_english else f"en-{other}"
