import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evaluator.core.errors import InputError
from evaluator.data.documents import parse_value, read_document

SWEEP = """\
defaults: &defaults {temperature: 0.5, top_p: 1}
tasks:
  - name: first
    params:
      <<: *defaults
      top_p: 1e-1
  - name: second
    labels: {no: 0, true: 1, 1.50: ~}
    words: [no, 2024-02-01, 007, "1", 1_000, "12:30", !!str 5]
"""
with_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_values_are_plain_and_words_stay_words(saved, encoding):
    path = saved("s.yaml", SWEEP.replace("\n", "\r\n").encode(encoding))
    first, second = read_document(path).value["tasks"]
    assert first["params"] == {"temperature": 0.5, "top_p": 0.1}
    assert second["labels"] == {"no": 0, "true": 1, "1.50": None}
    assert second["words"] == ["no", "2024-02-01", "007", "1", 1000, "12:30", "5"]


def test_the_own_field_wins_a_merge_and_then_the_earlier_source(saved):
    text = "a: &a {x: 1, y: 1}\nb: &b {x: 2, z: 2}\nc: {y: 3, <<: *a, <<: *b}\nd: {<<: [*b, *a]}"
    value = read_document(saved("s.yaml", text)).value
    assert (value["c"], value["d"]) == ({"x": 1, "y": 3, "z": 2}, {"x": 2, "y": 1, "z": 2})


def test_a_path_leads_to_the_line_of_its_deepest_part(saved):
    line = read_document(saved("s.yaml", SWEEP)).line
    assert line(["tasks", 0, "params", "top_p"]) == 6
    assert line(["tasks", 0, "params", "temperature"]) == 1
    assert line(["tasks", 1, "prompts", "plain"]) == 7
    assert line(["tasks", 5]) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3\n", ':3: "a" is already set on line 1'),
        ("a:\n\tb: 1\n", ":2: this line is indented with a tab"),
        ("a:\n\xa0\xa0b: 1\n", ":2: this line has a non-breaking"),
        ("a: 1\nb:\xa02\nc: 3\n", ":2: this line has a non-breaking"),
        ("a: 1\nb: {{ answer }}\n", ":2: a value that starts with {{ must be in quotes"),
        ("a: 1\nb: {{ q }} Answer.\n", ":2: a value that starts with {{ must be in quotes"),
        ("a: 1\nb: {{ row['x'] | trim }}\n", ":2: a value that starts with {{ must be in quotes"),
        ("a: 1\nb: “Hello”\n", ":2: curly quotes"),
        ("a: 1\nb: “Q: {{ q }}”\n", ":2: curly quotes"),
        ("a: 1\nb: Question: {{ q }}\n", ':2: text that holds ": " must be in quotes'),
        ("a: 1\nb:2\nc: 3\n", ":2: .*the space after each colon"),
        ("a: {temperature:0}\n", ':1: "temperature:0" needs a space'),
        ('a: 1\nb: "open\nc: 3\n', ":2: .*quotes and brackets close"),
        ("a: 1\nb: [1, 2\nc: 3\n", ":2: .*quotes and brackets close"),
        ('a: "\\d+"\n', ":1: .*in single quotes"),
        ('a: "\\UFFFFFFFF"\n', ":1: "),
        ("a:\n    b: 1\n  c: 2\n", ":3: .*indentation"),
        ("a: 1\nb: \x07\n", ":2: this line has a control character"),
        ("a: 1\n---\nb: 2\n", ":3: a second document"),
        ("a: !!python/name:os.getcwd\n", ":1: tags are not supported"),
        ("a: &a [*a]\n", ":1: nested deeper than the limit"),
        ("a: &a {<<: *a}\n", ":1: nested deeper than the limit"),
        ("a: 1\nb: *bold*\n", ":2: .*undefined alias.*in single quotes"),
        ("a: 1\nb: ! wow\n", ":2: tags are not supported"),
        ("```yaml\na: 1\n```\n", ":1: .*found character '`'"),
        ("a: |\n  \n    b\n", ":3: .*indentation"),
        ("a: 1\n<<: 5\n", ":2: .*expected a mapping for merging"),
        ("a: " + "[" * 500, ":1: nested deeper than the limit"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named_with_its_line_and_fix(saved, text, message):
    with pytest.raises(InputError, match=r"^s\.yaml" + message):
        read_document(saved("s.yaml", text))


def test_aliases_cannot_blow_up_in_size_or_depth(saved):
    def chain(uses, links):
        lines = [f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * uses)}]" for n in range(links)]
        return saved("s.yaml", "\n".join(["a0: &a0 x", *lines]))

    with pytest.raises(InputError, match="with its aliases expanded"):
        read_document(chain(10, 12))
    with pytest.raises(InputError, match="nested deeper"):
        read_document(chain(1, 60))


@with_files
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text(),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
        max_leaves=8,
    ),
    st.sampled_from([None, 2, "\t"]),
    st.booleans(),
)
def test_any_json_reads_as_json(saved, value, indent, ascii_only):
    text = json.dumps({"a": value}, indent=indent, ensure_ascii=ascii_only)
    assert read_document(saved("s.json", text)).value == {"a": value}


@with_files
@given(st.text("a1:-{}[],&*!|>'\"#%?<\\ \t\n", max_size=25))
def test_any_text_gives_json_values_or_an_input_error(saved, text):
    with suppress(InputError):
        value = read_document(saved("s.yaml", text)).value
        assert json.loads(json.dumps(value)) == value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0", 0),
        (".5", 0.5),
        ("null", None),
        ("none", "none"),
        (r"\n", "\n"),
        ("\n", "\n"),
        ("Q:", "Q:"),
        ("###", "###"),
        ('"5"', "5"),
        (r'[\n\n, "\n", END]', ["\n\n", "\n", "END"]),
        (r"{a\n: b\n}", {"a\\n": "b\n"}),
        ('{"a":{b: true}}', {"a": {"b": True}}),
    ],
)
def test_a_parameter_is_read_as_it_was_meant(text, value):
    assert repr(parse_value(text)) == repr(value)


def test_an_unfinished_parameter_is_refused():
    with pytest.raises(InputError, match="not a complete list"):
        parse_value("[1, 2")
