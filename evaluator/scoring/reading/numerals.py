"""Rewrites English and Chinese number words as digits, so that one reader serves all spellings."""

import re
from decimal import Decimal

_BELOW_TWENTY = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "third fourth fifth sixth seventh eighth ninth tenth"
_SMALL = {word: value for value, word in enumerate(_BELOW_TWENTY.split())}
_SMALL |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_PARTS = {"half": 2, "quarter": 4} | {word: n for n, word in enumerate(_ORDINALS.split(), 3)}
SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
SCALES |= {"trillion": 10**12, "百": 100, "千": 10**3, "万": 10**4, "亿": 10**8}

_DIGIT = "|".join(_BELOW_TWENTY.split()[:10])
_GROUP = rf"(?:(?:{_TENS.replace(' ', '|')})(?:[ -](?:{_DIGIT}))?|{'|'.join(_SMALL)})\b"
_SCALE = rf"(?:[ -](?:{'|'.join(filter(str.isascii, SCALES))})\b){{1,2}}"
_ENGLISH = re.compile(
    rf"\b(?P<whole>(?:{_GROUP}|a(?={_SCALE}))(?:{_SCALE}(?:,? (?:and )?{_GROUP})?){{0,8}})"
    rf"(?: point(?P<decimals>(?: (?:{_DIGIT})\b){{1,20}})|(?P<half> and a half)"
    rf"|[ -](?P<part>{'|'.join(_PARTS)})s?\b)?|^(?:a )?half\b",
    re.IGNORECASE,
)
# "One" is mostly a pronoun: "no one", "one of them", "the one that", "one cannot tell".
_BEFORE_COUNTED_ONE = re.compile(r"(?:^|[:=] ?|\b(?:is|has|only|just|exactly|minus) )$", re.I)
_AFTER_PRONOUN = re.compile(r" (?:of|can|cannot|could|must|might|may|would|should|way)\b", re.I)

_HAN_DIGITS = {sign: value for value, sign in enumerate("零一二三四五六七八九")}
_HAN_DIGITS |= {"〇": 0, "两": 2, "兩": 2}
_HAN_UNITS = {"十": 10, "百": 100, "千": 10**3, "万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
_HAN_DIGIT = f"[{''.join(_HAN_DIGITS)}]"
_HAN_UNIT = "(?:[十万萬亿億]|百(?!分之)|千(?![米克瓦]))"  # 千米 is a kilometre
_HAN = rf"(?:{_HAN_DIGIT}|十)(?:{_HAN_DIGIT}|{_HAN_UNIT}){{0,30}}"
_CHINESE = re.compile(
    rf"(?:(?P<percent>百分之)|(?P<parts>{_HAN})分之)?(?<![第这這那哪每统唯万])"
    rf"(?!一[共些定样般起直下切旦致]|十分[^钟之]|百分之)(?P<whole>{_HAN})"
    rf"(?:点(?P<decimals>{_HAN_DIGIT}{{1,20}})(?P<scale>[万亿])?)?"
)
_MIXED = re.compile(
    rf"(?<![\d.,])(?:\d{{1,4}}{_HAN_UNIT}{{1,2}}){{2,6}}|(?<![\d.,])\d{{1,4}}万\d{{4}}"
)


def with_digits(text: str) -> str:
    text = _ENGLISH.sub(_english, text)
    return text if text.isascii() else _CHINESE.sub(_chinese, text)


def with_units_applied(text: str) -> str:
    """`3万5千` as `35000`."""
    return text if text.isascii() else _MIXED.sub(lambda run: str(_han_value(run[0])), text)


def _english(match: re.Match[str]) -> str:
    if match["whole"] is None:
        return "1/2"
    if not match[0].isascii() or (match[0].lower() == "one" and _is_pronoun(match)):
        return match[0]
    total = group = 0
    for word in re.findall("[a-z]+", match["whole"].lower()):
        if word not in SCALES:
            group += _SMALL.get(word, 0)
        elif SCALES[word] < 1000:
            group = (group or 1) * SCALES[word]
        else:
            total, group = total + (group or 1) * SCALES[word], 0
    digits = str(total + group)
    if match["decimals"]:
        return digits + "." + "".join(str(_SMALL[w]) for w in match["decimals"].lower().split())
    if match["part"]:
        return f"{digits}/{_PARTS[match['part'].lower()]}"
    return f"{digits}.5" if match["half"] else digits


def _is_pronoun(match: re.Match[str]) -> bool:
    before = match.string[max(0, match.start() - 12) : match.start()]
    after = _AFTER_PRONOUN.match(match.string, match.end())
    return after is not None or _BEFORE_COUNTED_ONE.search(before) is None


def _chinese(match: re.Match[str]) -> str:
    digits = str(_han_value(match["whole"]))
    if match["decimals"]:
        digits += "." + "".join(str(_HAN_DIGITS[sign]) for sign in match["decimals"])
    if match["scale"]:
        digits = f"{Decimal(digits) * SCALES[match['scale']]:f}"
    if match["parts"]:
        return f"{digits}/{_han_value(match['parts'])}"
    return f"{digits}%" if match["percent"] else digits


def _han_value(numeral: str) -> int:
    total = digits = 0
    for sign in numeral:
        unit = _HAN_UNITS.get(sign)
        if unit is None:
            digits = digits * 10 + (_HAN_DIGITS[sign] if sign in _HAN_DIGITS else int(sign))
        elif unit < 10**4:
            total, digits = total + (digits or 1) * unit, 0
        else:  # 万 and 亿 multiply all that is smaller before them
            total, digits = total - total % unit + (total % unit + digits) * unit, 0
    if numeral[-1] in _HAN_DIGITS and numeral[-2:-1] in _HAN_UNITS:  # 三百五 is 350
        digits *= _HAN_UNITS[numeral[-2]] // 10
    return total + digits
