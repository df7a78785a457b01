"""Reads which option a reply chooses. A reply that leaves it open gives none."""

import re
from collections.abc import Callable
from typing import NamedTuple

from evaluator.core.text import SENTENCE_END, bare, label_key, tokens
from evaluator.scoring.reading.mentions import Mention, Options, mentions, searchable
from evaluator.scoring.reading.statements import declines, statements, without_echo

_LONGEST_READ = 20_000  # characters; a longer reply has to state its answer
_CONTEXT = 60  # characters before a mention in which its cue is sought

_FILLER = r"(?:[ \"'(:#>]|[-•] |\b(?:the|an?|option|choice|letter)\b|选项)*+"
_NEGATIONS = "not|no|non|un|never|nothing|neither|nor|cannot|except|without"
_DEGREES = "partially|partly|semi|somewhat|mostly|largely|weakly|barely|hardly|almost|half"
# These are matched against the text before a mention, and end where it starts.
_DENIED_BY = re.compile(
    rf"(?:\b(?:{_NEGATIONS}|{_DEGREES}|rather than|instead of|rules? out|eliminate)|n't"
    r"|[不非没未]是?|不选|部分|排除)"
    r"(?: (?:be|been|refer|referring|to|think|say|it|is|it's|choose|pick|call|considered|quite"
    r"|said|called|here|that|the(?: correct)? answer"
    r"|well|at all|\w+ly)\b){0,4}(?:[ \"'(]|\b(?:the|an?|option|choice)\b)*+$"
)
_PICKED_BY = re.compile(
    r"(?:\b(?:refer(?:s|ring)? to|choose|pick|select|go with|prefer|would say|'d say"
    r"|(?:correct|right|best|better) (?:option|choice|one|answer) (?:is|would be))"
    rf"|\b(?:option|choice|answer|label|conclusion):|指的?是|指代?|选择?){_FILLER}$"
)
_MARKED_BY = re.compile(
    r"(?:\b(?:option|choice|letter|answer|is|it's|be|so|therefore|thus|hence|but|likely"
    r"|probably|definitely|clearly|think|believe),?|[是项]|^|\n|[-.,:] )[ \"']*$"
)
_CONCLUDED_BY = re.compile(
    rf"\b(?:so|therefore|thus|hence),?(?: [^.\n]{{1,40}} (?:is|be)| it's)?{_FILLER}$"
)
_LINE_START = re.compile(rf"\n{_FILLER}$")
_OPENS = re.compile(rf"{_FILLER}(?:(?:clearly|definitely|probably|(?:most )?likely) {_FILLER})?")
# These are matched against the text after a mention.
_DENIED = re.compile(
    r"[\"')]?(?:(?: is| was| are| would be|:| -) (?:\w+ly |also )?(?:incorrect|wrong|ruled out)"
    r"| (?:is not|isn't|can't be|cannot be) "
    r"(?:correct|right|it\b|better|the (?:answer|correct|best))"
    r"|,? \(?(?:but )?(?:only )?(?:in part|partially|partly)\b|\?|项?是?(?:错|不对|不正确))"
)
_PICKED = re.compile(
    r"[\"')]?(?:(?: is| seems| would be|:| -) (?:\w+ly |the |most ){0,3}"
    r"(?:correct|right|best|better|answer)\b|项?是?正确)"
)
_NEGATED = re.compile(r" (?:is|was|does|did)(?: not|n't)\b")
_CLOSED = re.compile(r"[\"')]? ?(?:$|[.!。\n])")
_EXPLAINED = re.compile(
    r"[\"')]? ?(?:[,;:(—]|- |(?:because|since|as|given|based|due)\b)"
    r"|(?<=^.\)) |(?<=^\(.\)) "
)
_REASON = re.compile(r",? (?:because|since|as|which)\b| [(-]")
_LEFT_OPEN = re.compile(r"[\"')]?,? \(?or\b|或")
_JOINED = re.compile(
    r"[ \"'),(]*+(?:(?P<word>or|and|nor|and/or|[/&|或和、]|或者|还是)"
    r" ?(?:maybe|possibly|perhaps)?)?" + _FILLER
)
_LISTED = re.compile(rf"[.\s-]*+{_FILLER}")
_DOUBT = re.compile(
    r"\b(?:unsure|not sure|unclear|ambiguous|whether|none of|neither(?=[,.])"
    r"|(?:can't|cannot|don't|do not)"
    r" (?:know|tell|say|determine|decide|answer|be determined))\b|不确定|不知道|无法"
)
_QUALIFIERS = frozenset(f"{_NEGATIONS}|{_DEGREES}|不|非|没|未|部".split("|"))
_STOP_WORDS = frozenset(
    "a|an|the|of|in|on|to|and|or|is|it|i|for|with|by|at|this|that|yes|的".split("|")  # noqa: SIM905
)


class _Reading(NamedTuple):
    """The options that a text puts forward, by how plainly it does so."""

    opening: set[int]  # its first words, ended like a sentence
    explained: set[int]  # its first words, followed by a reason
    picked: set[int]  # "refers to X", "X is correct"
    named: set[int]  # all that it does not deny


def read_choice(text: str, options: Options, asked: Callable[[], str], *, cut: bool) -> int | None:
    """The index of the option. In `cut` text a passing mention does not count."""
    if len(text) <= _LONGEST_READ:
        whole = _whole(text, options)
        if whole is not None:
            return None if cut and _may_go_on(text, options) else whole
    # One that declines, and then answers the few-shot examples again, has not answered.
    if declines(text) and len({statement.text for statement in statements(text)}) > 2:
        return None
    for statement in statements(text):
        unfinished = cut and not statement.rest
        stated = _stated(statement.text, options, firm=statement.firm, cut=unfinished)
        if stated:
            return _only(stated)
        if statement.is_hedged or (statement.firm and _doubts(statement.text, options)):
            return None
    if len(text) > _LONGEST_READ:
        return None
    reading = _read(text, options, cut=cut)
    if reading.opening:
        return _only(reading.opening | reading.picked)
    own = without_echo(text, asked())
    if own != text:
        reading = _read(own, options, cut=cut)
    plainly = reading.opening | reading.explained | reading.picked
    if plainly or cut or _doubts(own, options):
        return _only(plainly)
    return _only(reading.named or _shortened(own, options))


def _whole(text: str, options: Options) -> int | None:
    """The option whose text or letter is all of this text."""
    core = text if len(text) == 1 else bare(text)
    if core.isascii() and core.upper() in options.letters:
        return options.by_letter(core, is_marked=False)
    return options.named(text)


def _only(candidates: set[int]) -> int | None:
    return next(iter(candidates)) if len(candidates) == 1 else None


def _doubts(text: str, options: Options) -> bool:
    """Whether the text declines to choose, in other words than those of an option."""
    doubts = {*_DOUBT.findall(text.lower()), declines(text) or ""} - {""}
    return any(all(doubt not in key for key in options.keys) for doubt in doubts)


def _stated(text: str, options: Options, *, firm: bool, cut: bool) -> set[int]:
    text = text[:_LONGEST_READ]
    whole = _whole(text, options)
    if whole is not None and not (cut and _may_go_on(text, options)):
        return {whole}
    reading = _read(text, options, cut=cut)
    plainly = reading.opening or reading.explained or reading.picked
    if not reading.opening and (first := _first_sentence(text, options)):
        plainly = _read(first, options, cut=False).opening or plainly
    if plainly or cut or _doubts(text, options):
        return plainly
    return (reading.named if firm else set()) or _shortened(text, options)


def _first_sentence(text: str, options: Options) -> str | None:
    """The first of several sentences, unless the next spells out an option, as in "A. Rome"."""
    first, *later = SENTENCE_END.split(text, 2)
    if not later or _whole(_REASON.split(later[0], 1)[0], options) is not None:
        return None
    return first


def _may_go_on(ending: str, options: Options) -> bool:
    """Whether a reply cut after "Joe" was on its way to "Joe's uncle"."""
    if ending.endswith((".", "。", "\n")):
        return False
    key = label_key(ending)
    if key.upper() in options.letters:
        return False
    return any(known != key and known.startswith(key) for known in options.keys + options.phrases)


def _read(source: str, options: Options, *, cut: bool) -> _Reading:
    text = searchable(source)
    lowered = text.lower()
    unfinished = cut and not source.endswith("\n")
    groups = _affirmed(mentions(text, options), lowered)
    reading = _Reading(set(), set(), set(), set())
    for index, group in enumerate(groups):
        start, end = group[0].start, group[-1].end
        named = {mention.option for mention in group}
        if unfinished and end == len(text) and _may_go_on(text[start:], options):
            continue
        if len(named) == 1 and _LEFT_OPEN.match(lowered, end):
            named = set(options.first)
        opens = index == 0 and _OPENS.fullmatch(lowered, 0, start) and not _reviews(lowered, groups)
        if opens and _CLOSED.match(lowered, end):
            # "A. Paris\nB. Rome" lists the options, and "A. Rome" contradicts itself.
            following = groups[1][0] if len(groups) > 1 else None
            if following and following.option not in named and _lists(lowered, end, following):
                reading.named.update(named)
                continue
            reading.opening.update(named)
        elif opens and _EXPLAINED.match(lowered, end):
            reading.explained.update(named)
        elif _is_picked(lowered, start, end):
            reading.picked.update(named)
        elif _NEGATED.match(lowered, end) or (
            len(group) == 1 and group[0].loose and not _is_marked(lowered, start, end)
        ):
            continue
        reading.named.update(named)
    return reading


def _lists(text: str, end: int, following: Mention) -> bool:
    if not _LISTED.fullmatch(text, end, following.start):
        return False
    return any(pattern.match(text, following.end) for pattern in (_CLOSED, _EXPLAINED))


def _reviews(text: str, groups: list[list[Mention]]) -> bool:
    """Whether the text goes through the options in their order, starting a line with each."""
    first = groups[0][0]
    heads = (g[0] for g in groups[1:] if _before(_LINE_START, text, g[0].start))
    second = next(heads, None)
    spelled_out = first.end - first.start > len("(A)") or text.startswith(". ", first.end)
    return spelled_out and second is not None and (first.option, second.option) == (0, 1)


def _is_picked(text: str, start: int, end: int) -> bool:
    if _before(_PICKED_BY, text, start) or _PICKED.match(text, end):
        return True
    return _CLOSED.match(text, end) is not None and _before(_CONCLUDED_BY, text, start)


def _is_marked(text: str, start: int, end: int) -> bool:
    """Whether a capital letter stands where an option's letter would."""
    if text.endswith(("option ", "choice "), 0, start):
        return True
    ends = _CLOSED.match(text, end) or _EXPLAINED.match(text, end)
    return ends is not None and _before(_MARKED_BY, text, start)


def _before(pattern: re.Pattern[str], text: str, start: int) -> bool:
    return pattern.search(text, max(0, start - _CONTEXT), start) is not None


def _affirmed(found: list[Mention], text: str) -> list[list[Mention]]:
    """Mentions that are not denied, with those that stand together ("B or C") as one group."""
    groups: list[list[Mention]] = []
    previous, denied = None, False
    for mention in found:
        joined = previous and _JOINED.fullmatch(text, previous.end, mention.start)
        # "Not A or B" denies both, and "not A, B" only the first.
        carried = bool(denied and joined and joined["word"])
        follows_affirmed = bool(joined) and not denied
        denied = carried or (not joined and _before(_DENIED_BY, text, mention.start))
        if _DENIED.match(text, mention.end):
            denied = True
            if follows_affirmed and joined and joined["word"]:
                groups.pop()
        elif follows_affirmed:
            groups[-1].append(mention)
        elif not denied:
            groups.append([mention])
        previous = mention
    return groups


def _shortened(text: str, options: Options) -> set[int]:
    """The options that have all the words of the first sentence: "The ball" for "The red ball"."""
    sentence = SENTENCE_END.split(searchable(text), 1)[0].lower()
    words = set(
        tokens(re.split(r"refers to |,? because ", sentence)[int("refers to " in sentence)])
    )
    if (
        sentence.endswith("?")
        or words <= _STOP_WORDS | _QUALIFIERS
        or all(len(word) == 1 and "a" <= word <= "z" for word in words)
    ):
        return set()
    fits = set()
    for option, key in zip(options.first, options.keys, strict=True):
        whole = set(tokens(key))
        if words <= whole and not (whole - words) & _QUALIFIERS:
            fits.add(option)
    return fits
