"""IFEval: a row for each instruction of each prompt, and a checker for each of the 25 kinds.

The rows of one prompt ask the same thing, so they share one call. The checkers keep the benchmark's
rules even where those are crude, since a better rule would give another figure.
"""

import inspect
import json
import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from evaluator.core.errors import did_you_mean, listing
from evaluator.core.rows import Row
from evaluator.tasks.columns import Prepared, Record, records
from evaluator.tasks.nested import with_objects

_RELATIONS = ("at least", "less than")
_POSTSCRIPTS = {"P.S.": r"p\.\s?s\.", "P.P.S": r"p\.\s?p\.\s?s"}


def prepare(rows: list[Row]) -> Prepared:
    for record in records("IFEval", rows):
        key, kinds = record.text("key"), record.texts("instruction_id_list")
        given = with_objects(record, "kwargs").records("kwargs")
        if len(given) != len(kinds):
            raise record.error(f'has {len(kinds)} instructions, and "kwargs" for {len(given)}')
        instructions = [_instruction(*each) for each in zip(kinds, given, strict=True)]
        for position, instruction in enumerate(instructions):
            columns = {
                "id": f"{key}-{position + 1}",
                "key": key,
                "prompt": record.cell("prompt")[1],
                "category": instruction["kind"].partition(":")[0],
                "instruction": instruction,
                "instructions": instructions,
            }
            yield record.rewritten(columns, dropping=("instruction_id_list", "kwargs"))


def _instruction(kind: str, given: Record) -> dict[str, Any]:
    """Check an instruction's arguments. On the Hub each has every name, most of them null."""
    if kind not in _CHECKERS:
        raise given.error(f'has the unknown instruction "{kind}"{did_you_mean(kind, _CHECKERS)}')
    parameters = list(inspect.signature(_CHECKERS[kind]).parameters.values())[1:]
    arguments: dict[str, Any] = {}
    for each in parameters:
        if given.row.get(each.name) is None:
            raise given.error(f'lacks "{each.name}" in the "kwargs" of {kind}')
        if each.annotation is int:
            digits = str(given.row[each.name]).removesuffix(".0")  # as pandas writes a number
            if not digits.isdecimal():
                raise given.error(f'needs a whole number in "{each.name}", not {digits!r}')
            arguments[each.name] = int(digits)
        else:
            read = given.text if each.annotation is str else given.texts
            arguments[each.name] = read(each.name)
        if each.name.endswith("relation") and arguments[each.name] not in _RELATIONS:
            raise given.error(f'needs one of these in "{each.name}": {listing(_RELATIONS)}')
    return {"kind": kind, "arguments": arguments}


def strict_prompt(row: Row, reply: str) -> bool:
    return all(_follows(each, [reply]) for each in row["instructions"])


def strict_instruction(row: Row, reply: str) -> bool:
    return _follows(row["instruction"], [reply])


def loose_prompt(row: Row, reply: str) -> bool:
    return all(_follows(each, _loose_forms(reply)) for each in row["instructions"])


def loose_instruction(row: Row, reply: str) -> bool:
    return _follows(row["instruction"], _loose_forms(reply))


def _follows(instruction: dict[str, Any], texts: list[str]) -> bool:
    check = _CHECKERS[instruction["kind"]]
    return any(check(text, **instruction["arguments"]) for text in texts if text.strip())


def _loose_forms(reply: str) -> list[str]:
    """List the reply with and without its first line, its last line and its asterisks."""
    lines = reply.split("\n")
    shorter = ["\n".join(kept).strip() for kept in (lines[1:], lines[:-1], lines[1:-1])]
    return [form for text in (reply, *shorter) for form in (text, text.replace("*", ""))]


def _meets(count: int, relation: str, bound: int) -> bool:
    return count >= bound if relation == "at least" else count < bound


def _pieces(text: str, divider: str) -> list[str]:
    """Split a text. A divider at either end makes no piece, but two in a row make an empty one."""
    pieces = [piece.strip() for piece in text.split(divider)]
    return [piece for at, piece in enumerate(pieces) if piece or 0 < at < len(pieces) - 1]


@cache
def _detectors() -> Any:
    import langdetect

    factory = langdetect.DetectorFactory()
    factory.load_profile(langdetect.PROFILES_DIRECTORY)
    factory.set_seed(0)  # it samples the text
    return factory


@lru_cache(maxsize=1024)
def _in_language(text: str, language: str) -> bool:
    from langdetect import LangDetectException

    detector = _detectors().create()
    detector.append(text)
    try:
        return bool(detector.detect() == language)
    except LangDetectException:  # it has no letters, which the benchmark lets pass
        return True


def _has_keywords(text: str, keywords: list[str]) -> bool:
    return all(re.search(re.escape(word), text, re.IGNORECASE) for word in keywords)


def _avoids_words(text: str, forbidden_words: list[str]) -> bool:
    return not re.search(rf"\b({'|'.join(map(re.escape, forbidden_words))})\b", text, re.IGNORECASE)


def _keyword_count(text: str, keyword: str, relation: str, frequency: int) -> bool:
    return _meets(len(re.findall(re.escape(keyword), text, re.IGNORECASE)), relation, frequency)


def _letter_count(text: str, letter: str, let_relation: str, let_frequency: int) -> bool:
    return _meets(text.lower().count(letter.lower()), let_relation, let_frequency)


def _word_count(text: str, relation: str, num_words: int) -> bool:
    return _meets(len(re.findall(r"\w+", text)), relation, num_words)


def _sentence_count(text: str, relation: str, num_sentences: int) -> bool:
    from nltk.tokenize import PunktSentenceTokenizer

    # Untrained, since the trained one is a download.
    return _meets(len(PunktSentenceTokenizer().tokenize(text)), relation, num_sentences)


def _capital_word_count(text: str, capital_relation: str, capital_frequency: int) -> bool:
    from nltk.tokenize import NLTKWordTokenizer

    count = sum(word.isupper() for word in NLTKWordTokenizer().tokenize(text))
    return _meets(count, capital_relation, capital_frequency)


def _paragraph_count(text: str, num_paragraphs: int) -> bool:
    paragraphs = _pieces(text, "***")
    return len(paragraphs) == num_paragraphs and all(paragraphs)


def _paragraph_opens(text: str, num_paragraphs: int, nth_paragraph: int, first_word: str) -> bool:
    """Empty paragraphs have a position, though they do not count towards the total."""
    paragraphs = [each.split() for each in text.split("\n\n")]
    if sum(map(bool, paragraphs)) != num_paragraphs or not 0 < nth_paragraph <= num_paragraphs:
        return False
    opening = "".join(paragraphs[nth_paragraph - 1][:1]).lstrip("'").lstrip('"')
    return re.split("""[.,?!'"]""", opening)[0].lower() == first_word.lower()


def _has_placeholders(text: str, num_placeholders: int) -> bool:
    return len(re.findall(r"\[[^\]\n]*\]", text)) >= num_placeholders


def _has_postscript(text: str, postscript_marker: str) -> bool:
    marker = _POSTSCRIPTS.get(postscript_marker, re.escape(postscript_marker.lower()))
    return bool(re.search(marker, text.lower()))


def _bullet_count(text: str, num_bullets: int) -> bool:
    """A rule of dashes counts as a bullet, and so does a line that opens in italics."""
    found = (re.findall(rf"(?m)^[^\S\n]*{mark}.*", text) for mark in ("-", r"\*[^*]"))
    return sum(map(len, found)) == num_bullets


def _gives_a_set_answer(text: str) -> bool:
    return bool(re.search(r"My answer is (yes|no|maybe)\.", text))


def _has_highlights(text: str, num_highlights: int) -> bool:
    spans = [span for n in (1, 2) for span in re.findall(rf"\*{{{n}}}([^*\n]*)\*{{{n}}}", text)]
    return sum(bool(span.strip()) for span in spans) >= num_highlights


def _has_sections(text: str, section_spliter: str, num_sections: int) -> bool:
    return len(re.findall(rf"{re.escape(section_spliter)}\s?\d", text)) >= num_sections


def _is_json(text: str) -> bool:
    try:
        json.loads(re.sub(r"\A```(json|Json|JSON)?|```\Z", "", text.strip()).strip())
    except (ValueError, RecursionError):
        return False
    return True


def _has_title(text: str) -> bool:
    return any(title.lstrip("<").rstrip(">").strip() for title in re.findall("<<(.+)>>", text))


def _has_two_responses(text: str) -> bool:
    responses = _pieces(text, "******")
    return len(responses) == 2 and all(responses) and responses[0] != responses[1]


def _repeats_prompt(text: str, prompt_to_repeat: str) -> bool:
    return text.lstrip().lower().startswith(prompt_to_repeat.lower())


def _ends_with(text: str, end_phrase: str) -> bool:
    return text.strip().strip('"').lower().endswith(end_phrase.lower())


_CHECKERS: dict[str, Callable[..., bool]] = {
    "change_case:capital_word_frequency": _capital_word_count,
    "change_case:english_capital": lambda text: text.isupper() and _in_language(text, "en"),
    "change_case:english_lowercase": lambda text: text.islower() and _in_language(text, "en"),
    "combination:repeat_prompt": _repeats_prompt,
    "combination:two_responses": _has_two_responses,
    "detectable_content:number_placeholders": _has_placeholders,
    "detectable_content:postscript": _has_postscript,
    "detectable_format:constrained_response": _gives_a_set_answer,
    "detectable_format:json_format": _is_json,
    "detectable_format:multiple_sections": _has_sections,
    "detectable_format:number_bullet_lists": _bullet_count,
    "detectable_format:number_highlighted_sections": _has_highlights,
    "detectable_format:title": _has_title,
    "keywords:existence": _has_keywords,
    "keywords:forbidden_words": _avoids_words,
    "keywords:frequency": _keyword_count,
    "keywords:letter_frequency": _letter_count,
    "language:response_language": _in_language,
    "length_constraints:nth_paragraph_first_word": _paragraph_opens,
    "length_constraints:number_paragraphs": _paragraph_count,
    "length_constraints:number_sentences": _sentence_count,
    "length_constraints:number_words": _word_count,
    "punctuation:no_comma": lambda text: "," not in text,
    "startend:end_checker": _ends_with,
    "startend:quotation": lambda text: bool(re.fullmatch(r'(?s)".*"', text.strip())),
}
