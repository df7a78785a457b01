import pytest
from hypothesis import given
from hypothesis import strategies as st

import evaluator
from evaluator.core.errors import InputError
from evaluator.core.rows import Row
from evaluator.core.templates import TemplateError, single_braced, template

ROW = Row(n="21", m="4", word="ab", words=["x", "y"], code="<Foo at 0x7f00>")


@pytest.mark.parametrize(
    "source", ["n * 2", "2 * n", "n + 1", "n + m", "n - 1", "n / 2", "n % 2", "-n", "n > 3"]
)
def test_arithmetic_on_a_cell_says_how_to_make_a_number_of_it(source):
    for use in (template(f"{{{{ {source} }}}}").render, template(f"{{{{ {source} }}}}").value):
        with pytest.raises(TemplateError, match=r"cells are text.*`\| int` or `\| float`"):
            use(ROW)


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("n | int * 2", "42"),
        ("'-' * 3", "---"),
        ("word + n", "ab21"),
        ("n ~ m", "214"),
        ("'%s!' % n", "21!"),
        ("code | trim", "<Foo at 0x7f00>"),
        ("(row.keys() - ['m']) | join(' ')", "n word words code"),
    ],
)
def test_numbers_are_calculated_with_and_texts_are_joined(source, text):
    assert template(f"{{{{ {source} }}}}").render(ROW) == text


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("{% if false %}{{ words | random }}{% endif %}", "prepare"),
        ("{{ [words] | map('random') | join }}", "No filter named 'random'"),
        ("{{ word.strip }}", "differs each time"),
        ("{{ 'a' ~ words | map('upper') }}", "differs each time"),
        ("{{ zip(words, words) }}", "differs each time"),
        ("{{ lipsum() }}", "lacks"),
    ],
)
def test_what_would_differ_between_renders_is_refused(source, said):
    with pytest.raises(TemplateError, match=said):
        template(source).render(ROW)


def test_a_syntax_error_tells_how_to_write_spaced_names_and_literal_braces():
    with pytest.raises(TemplateError, match=r'\{\{ row\["My Name"\] \}\}'):
        template("{{ Correct Answer | trim }}")
    with pytest.raises(TemplateError, match="raw"):
        template('{{ not a }} {{"a": 1}}')


def test_single_braces_around_a_column_are_warned_of(lab, caplog):
    assert single_braced(r"{a} {{b}} \boxed{c} {% raw %}{d}{% endraw %} {e f}") == ["a", "e f"]
    lab.sweep([{"n": 1, "topic": "x"}], task={"prompts": {"p": "Say {{ n }} on {topic} {other}"}})
    evaluator.plan("sweep.yaml")
    assert 'prompt "p" sends {topic} as it is. To fill it in, write {{ topic }}.' in caplog.text
    assert "{other}" not in caplog.text


def test_a_judges_random_prompt_makes_no_call(lab):
    judge = {"type": "judge", "model": "lab/j", "scale": [1, 5]}
    lab.sweep(2, task={"scorers": {"j": judge | {"prompt": "{{ reply }} {{ [1, 2] | random }}"}}})
    with pytest.raises(InputError, match='scorer "j" uses `random`'):
        lab.run()
    assert lab.fake.calls == 0


VALUES = st.sampled_from(
    [None, True, 7, 1.5, float("nan"), "", "%s", "é\n", [None], (1,), {"a": 1}]
)
NAMES = ["a", "b", "range", "row", "items"]
PIECES = ["%s", "%", "%%", " ", "\t", "\n", "\r\n", "é", "}", "{# note #}", "{{- a -}}", "{{ B }}"]


@given(
    st.lists(st.sampled_from(PIECES + [f"{{{{ {name} }}}}" for name in NAMES]), max_size=6),
    st.fixed_dictionaries(dict.fromkeys(NAMES, VALUES)),
    st.dictionaries(st.sampled_from(NAMES), VALUES),
)
def test_a_template_that_only_fills_in_columns_gives_what_jinja_gives(pieces, row, names):
    source = "".join(pieces)
    # A statement, even one that writes nothing, sends a template through Jinja.
    through_jinja = template(source + "{%+ set _ = 0 %}").render(Row(row), names)
    assert template(source).render(Row(row), names) == through_jinja
