"""BLEU of the whole set, as sacrebleu gives it, divided by 100."""

import re
from functools import cache

from sacrebleu import BLEU

from evaluator.core.errors import InputError, one_line, unknown
from evaluator.core.rows import Row
from evaluator.core.text import UNSPACED
from evaluator.scoring.fields import field
from evaluator.scoring.translation import References, TranslationScorer
from evaluator.stats import set_counts
from evaluator.sweep.scorers import Bleu
from evaluator.trial.protocols import Names, Pins

_UNSPACED = re.compile(f"[{UNSPACED}]")


class BleuScorer(TranslationScorer):
    settings: Bleu
    formula = staticmethod(set_counts.bleu)
    width = 10

    def __init__(self, name: str, settings: Bleu, pins: Pins) -> None:
        super().__init__(name, settings, pins)
        self._tokenize = field(settings.tokenize)
        if "{{" not in (settings.tokenize or ""):
            _metric(settings.tokenize)

    def _metric_for(self, row: Row, names: Names) -> BLEU:
        tokenize = self._tokenize(row, names)
        return _metric(None if tokenize is None else str(tokenize))

    def expect(self, row: Row, names: Names) -> References:
        references = super().expect(row, names)
        first = references.texts[0]
        if self.settings.tokenize is None and 2 * len(_UNSPACED.findall(first)) > len(first):
            raise InputError(
                "has a reference in a script without spaces, whose words the default tokenizer "
                "cannot find. Set `tokenize` to zh for Chinese, ja-mecab for Japanese, char for "
                "others, or 13a to keep the default."
            )
        return references


@cache
def _metric(tokenize: str | None) -> BLEU:
    if tokenize not in (None, *BLEU.TOKENIZERS):
        raise InputError(f"has an {unknown('tokenizer', str(tokenize), BLEU.TOKENIZERS)}")
    try:
        # The effective order applies only to a sentence's score, which may have under 4 words.
        return BLEU(tokenize=tokenize, effective_order=True)
    except (ImportError, RuntimeError, OSError) as error:
        raise InputError(f'cannot load the tokenizer "{tokenize}": {one_line(error)}.') from None
