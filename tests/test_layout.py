from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from evaluator.core.layout import columns, shortened, wrapped


def test_a_broken_line_hangs_under_the_text():
    assert wrapped("- one two three", margin="| ", hanging=2, width=11) == "| - one two\n|   three"


@given(st.text("ab [/]:巴 \n"), st.integers(4, 30))
def test_wrapping_fits_the_width_and_loses_nothing(text, width):
    lines = wrapped(text, width=width).split("\n")
    assert max(map(cell_len, lines)) <= width
    assert "".join("".join(lines).split()) == "".join(text.split())


def test_columns_line_up_in_cells_and_read_no_markup():
    rows = [["[bold]a", "1"], ["巴黎", ":smile:"], ["[/x]", ""]]
    assert columns(rows) == "[bold]a        1\n巴黎     :smile:\n[/x]"


def test_a_long_name_gets_its_own_line_and_no_figure_is_cut():
    assert columns([["a", "10"], ["long-name", "2"]], width=9) == "a  10\nlong-name\n    2"
    assert columns([["a", "1234567890"]], width=5).split() == ["a", "1234567890"]


def test_an_empty_column_takes_no_room():
    assert columns([["a", "", "1"], ["b", "", "2"]]) == "a  1\nb  2"


def test_a_long_heading_leaves_no_blank_line_under_it():
    assert columns([["long heading:", ""], ["a", "1"]], width=13) == "long heading:\na  1"


def test_a_shortened_text_keeps_both_ends_and_counts_the_rest():
    assert shortened("ab" + "x" * 1000 + "wxyz", 6) == "ab\n[… 1,000 characters left out …]\nwxyz"
    assert shortened("a" * 20, 6) == "a" * 20
