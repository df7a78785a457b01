"""The index finds what a dict would, however its entries arrived."""

from unittest import mock

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from evaluator.store import index
from evaluator.store.index import ABSENT, Index, Kind, halves, pack_entry

# Few keys, which share their high halves, so that repeats and collisions are common.
KEYS = [high << 64 | low for high in (0, 7, 2**63, 2**64 - 1) for low in (0, 1, 2**64 - 1)]
LINES = st.tuples(st.sampled_from(KEYS), st.sampled_from(Kind))


def entry(key, kind):
    return pack_entry(*halves(key), 0, 0, kind, 0, 0, 0, 0, 0, 0, 0, 0, 0)


class IndexAgainstDict(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.index, self.lines, self.expected = Index(bytearray()), [], {}
        self.patch = mock.patch.object(index, "_MAX_RECENT", 3)
        self.patch.start()

    def teardown(self):
        self.patch.stop()

    @rule(line=LINES)
    def add(self, line):
        key, kind = line
        if key not in self.expected or self.lines[self.expected[key]][1] != Kind.REPLY:
            self.expected[key] = len(self.lines)
        self.lines.append(line)
        self.index.add(key, entry(key, kind))

    @rule()
    def reopen(self):
        self.index = Index(bytearray().join(entry(*line) for line in self.lines))

    @rule()
    def find_all_at_once(self):
        found = self.index.find_all(np.array([halves(key) for key in KEYS], np.uint64))
        assert found.tolist() == [self.expected.get(key, ABSENT) for key in KEYS]

    @invariant()
    def a_keys_first_reply_or_else_its_last_failure_is_found(self):
        assert len(self.index) == len(self.lines)
        assert [self.index.find(key) for key in KEYS] == [
            self.expected.get(key, ABSENT) for key in KEYS
        ]


TestIndex = IndexAgainstDict.TestCase
TestIndex.settings = settings(max_examples=25, stateful_step_count=30)
