"""How far a model's replies go beyond their token cap, which a budget has to allow for."""

from collections import Counter

from evaluator.core.request import ModelConfig

_POSSIBLE_REASONING = 16_384  # tokens
_ENOUGH_REPLIES = 4  # within their cap, to believe that it holds
_MARGIN = 2  # times the largest overshoot seen


class Overshoot:
    """Learns from a model's replies whether its provider bills reasoning beyond the cap."""

    def __init__(self, *, cap_is_known_to_hold: bool, largest_stored: int) -> None:
        self._is_trusted, self._largest = cap_is_known_to_hold, max(largest_stored, 0)
        self._replies: Counter[str] = Counter()

    @property
    def likely(self) -> int:
        """The tokens to allow beyond the cap."""
        return self._largest * _MARGIN

    def possible(self, config: ModelConfig) -> int:
        """Return the tokens beyond the cap that cannot be ruled out."""
        if self._largest:
            return max(self.likely * _MARGIN, _POSSIBLE_REASONING)
        is_known = self._is_trusted or self._replies[config.group] >= _ENOUGH_REPLIES
        return 0 if is_known else _POSSIBLE_REASONING

    def learn(self, config: ModelConfig, tokens_beyond_cap: int) -> None:
        self._replies[config.group] += 1
        self._largest = max(self._largest, tokens_beyond_cap)
