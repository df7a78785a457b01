from hypothesis import given
from hypothesis import strategies as st

from evaluator.core.prefix import Prefix
from evaluator.planning.prefixes import shared_prefixes
from evaluator.trial.chat import STAND_IN
from tests.providers.helpers import user

LINES = "One line of the rubric.\n" * 50


def test_a_prefix_ends_with_a_line_although_the_samples_agree_for_longer():
    samples = [user(f"{LINES}\nWhich {word}?") for word in ("one", "other")]
    assert shared_prefixes(samples, 1000) == [(user(LINES + "\n"), 2)]


def test_a_message_is_not_split_for_a_few_lines():
    system = [{"role": "system", "content": LINES}]
    samples = [system + user(f"Question:\n{n}") for n in range(3)]
    assert shared_prefixes(samples, 1000) == [(system, 3)]


def test_a_prefix_ends_before_the_reply_that_a_judge_is_shown():
    assert shared_prefixes([user(f"{LINES}{STAND_IN}\n{LINES}")] * 2, 1000) == [(user(LINES), 2)]


def test_text_without_lines_or_spaces_has_a_prefix_by_its_bytes():
    [(prefix, _)] = shared_prefixes([user("规" * 1000 + str(n)) for n in range(2)], 1500)
    assert prefix == user("规" * 600)


_TEXTS = st.lists(st.sampled_from([LINES, "word " * 200, "\n", " ", "a", "é"]), max_size=3)
_MESSAGES = st.fixed_dictionaries(
    {"role": st.sampled_from(["system", "user", "assistant"]), "content": _TEXTS.map("".join)}
)


@given(st.lists(_MESSAGES, max_size=2), st.lists(st.lists(_MESSAGES, max_size=2), max_size=5))
def test_every_sample_that_is_counted_begins_with_the_prefix(shared, ends):
    samples = [shared + end for end in ends]
    for (*whole, last), count in shared_prefixes(samples, 500):
        assert last["content"].strip()
        assert sum(map(Prefix(whole, last, 0, 0, None, False).begins, samples)) >= count
