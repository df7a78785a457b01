"""The reference pages say what the schema, the command line and the task files say."""

import runpy
from pathlib import Path

import pytest

from evaluator.sweep.starters import sweep_schema

DOCS = Path(__file__).parents[1] / "docs"
GENERATOR = runpy.run_path(str(DOCS / "generate.py"))


@pytest.mark.parametrize("page", GENERATOR["PAGES"])
def test_a_generated_page_is_current(page):
    written = (DOCS / page).read_text(encoding="utf-8")
    assert written == GENERATOR["current"](page), "Run: python docs/generate.py"


def test_every_section_that_a_user_can_write_is_on_the_page():
    listed = {section.__name__ for section in GENERATOR["SECTIONS"].values()}
    missing = sweep_schema()["$defs"].keys() - listed - {"LmEval"}
    assert not missing, "Add them to SECTIONS in docs/generate.py"
