"""Which Windows code page some bytes are in. Doubt is reported, not settled by a guess.

Statistical detectors often misread short Western text, so the Latin pages are told apart by
their languages' alphabets, and only the other scripts are left to charset-normalizer.
"""

import codecs
import re

_ALPHABETS = {
    "cp1252": ("àâæçéèêëîïôœùûüÿ", "äöüßé", "áéíñóúü", "áàâãçéêíóôõú", "àèéìòù", "åäöæøé"),
    "cp1250": ("áčďéěíňóřšťúůýž", "ąćęłńóśźż", "áéíóöőúüű", "áäčďéíĺľňóôŕšťúýž", "čćđšž", "ăâîşţ"),
    "cp1254": ("âçğıİöşü",),
    "cp1257": ("ąčęėįšųūž", "āčēģīķļņšūž"),
}
_OTHER_SCRIPTS = ("gb18030", "cp932", "cp949", "cp950", "cp1251", "cp1253", "cp1255", "cp1256")

_LETTER = r"[^\W\d_ªºµ²³¹¼½¾]"
_ACCENTED = rf"(?![a-zA-Z]){_LETTER}"
_SYMBOL = rf"(?!{_LETTER})[^\0-\x7f\xa0…—–‘’‚“”„«»•€°™®·´]"
_GARBLED = re.compile(  # what Latin text lacks
    rf"""(?:{_ACCENTED}){{5}}
    | (?<!{_LETTER}) (?:{_ACCENTED}){{2,}} (?!{_LETTER})
    | (?![¿¡][ÁÉÍÓÚ]) {_SYMBOL} (?:{_SYMBOL}|{_ACCENTED})
    | {_ACCENTED} {_SYMBOL}
    | (?!£(?:[kmM]|bn)\b) [³¹¼¾¥£¤¦¨¬¯¸] {_LETTER}
    | {_LETTER} [¿¡±] {_LETTER} | [a-z]{{3}} [³¹]
    | [a-zß-öø-ÿ] [À-ÖØ-ÞĄĽŁŚŞŠŤŹŻŽŒŸ]""",
    re.VERBOSE,
)
_KANA = re.compile("[ぁ-ヿ]")
_SAMPLE = 20_000  # bytes


def likely_code_pages(data: bytes) -> list[str]:
    """One name if the bytes settle it; otherwise the candidates, which may be none."""
    sample = b"\n".join(line for line in data.splitlines() if not line.isascii())[:_SAMPLE]
    texts = {page: _decoded(sample, page) for page in _ALPHABETS}
    clean = {page: text for page, text in texts.items() if text and _is_latin(text)}
    spelled = [page for page, text in clean.items() if _is_one_language(text, page)]
    if "cp1252" in spelled or ("cp1252" in clean and not spelled):
        likely = ["cp1252"]  # the commonest by far; names from many languages are in it too
    elif spelled:
        rivals = [*spelled, *clean.keys() & {"cp1252"}]
        likely = [page for page in rivals if page == spelled[0] or clean[page] != clean[spelled[0]]]
    else:
        likely = _other_scripts(sample) or [page for page, text in texts.items() if text]
    return [page for page in likely if _decoded(data, page)]


def preview(data: bytes, page: str) -> str:
    """The first word or so that is not ASCII, as that page reads it."""
    found = re.search(r"[A-Za-z]{0,12}[^\0-\x7f][^\0-\x20]{0,12}", _decoded(data, page))
    return "".join(filter(str.isprintable, found[0])) if found else ""


def _decoded(data: bytes, page: str) -> str:
    try:
        return codecs.getincrementaldecoder(page)().decode(data)  # it may end inside a character
    except UnicodeError:
        return ""


def _is_latin(text: str) -> bool:
    """One oddity in fifty characters beyond ASCII is allowed."""
    return 50 * len(_GARBLED.findall(text)) < len(text) - len(text.encode("ascii", "ignore"))


def _is_one_language(text: str, page: str) -> bool:
    letters = set(re.findall(_ACCENTED, text))
    return any(letters <= set(alphabet + alphabet.upper()) for alphabet in _ALPHABETS[page])


def _other_scripts(sample: bytes) -> list[str]:
    from charset_normalizer import from_bytes

    # Without the ASCII words, which would make every page look like English.
    words = b" ".join(re.findall(rb"(?:[\x80-\xff][\x40-\x7e]?)+", sample))
    high = len(re.findall(rb"[\x80-\xff]", sample))
    if 5 * len(re.findall(rb"[A-Za-z]{2}[\x80-\xff]", sample)) > high:
        return []  # accents inside Latin words
    if 10 * len(_KANA.findall(_decoded(words, "cp932"))) > high:
        return ["cp932"]
    words = words.rpartition(b" ")[0] if len(sample) == _SAMPLE else words
    matches = list(from_bytes(words, cp_isolation=list(_OTHER_SCRIPTS)))
    runner_up = max((match.coherence for match in matches[1:]), default=0)
    if matches and matches[0].coherence >= runner_up + 0.2:
        return [matches[0].encoding]
    pages = dict.fromkeys([*(match.encoding for match in matches), *_OTHER_SCRIPTS])
    return [page for page in pages if _decoded(sample, page)]
