"""A number in a text field must not lose its spelling, or two revisions would share replies."""

import pytest

from evaluator.core.errors import InputError
from evaluator.sweep.load import load_sweep

SWEEP = """\
models:
  - {model: lab/m, revision: REVISION}
params: {stop: [END, STOP], temperature: 0.50}
tasks:
  - name: NAME
    data: {hub: org/quiz, revision: COMMIT}
    slices: SLICE
    prompts: {plain: {messages: {role: user, content: CONTENT}}}
    scorers:
      good: {type: judge, model: lab/j, prompt: Good, scale: [0, 1], revision: JUDGE}
      fair: {type: judge, model: lab/j, prompt: Fair, scale: [0, 1], params: {stop: HALT}}
"""


@pytest.fixture
def load(tmp_path):
    def loaded(field, written):
        (tmp_path / "s.yaml").write_text(SWEEP.replace(field, written))
        return load_sweep(tmp_path / "s.yaml", {}, {}).sweep

    return loaded


@pytest.mark.parametrize(
    ("written", "revision"),
    [("3", "3"), ("1.1", "1.1"), ("2.0", "2.0"), ("007", "007"), ('"1.10"', "1.10")],
)
def test_a_revision_that_keeps_its_spelling_is_taken(load, written, revision):
    assert load("REVISION", written).models[0].revision == revision


@pytest.mark.parametrize(
    ("written", "stored"), [("1.10", "1.1"), ("12e3", "12000.0"), ("4_000", "4000"), ("+3", "3")]
)
def test_the_refusal_says_which_spelling_keeps_the_replies(load, written, stored):
    with pytest.raises(InputError, match=r"s\.yaml:2: models\[0\]\.revision: ") as caught:
        load("REVISION", written)
    assert f'quotes: "{stored}" keeps any stored replies, and "{written}"' in str(caught.value)


@pytest.mark.parametrize("field", ["STOP", "NAME", "COMMIT", "SLICE", "CONTENT", "JUDGE", "HALT"])
def test_every_text_field_is_checked(load, field):
    line = SWEEP.count("\n", 0, SWEEP.index(field)) + 1
    with pytest.raises(InputError, match=rf"s\.yaml:{line}: .*1\.10 is read as the number 1\.1"):
        load(field, "1.10")
