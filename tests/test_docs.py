"""The manual's links lead somewhere, and its examples run against a fake provider.

A fenced block with a `title` is a file, and `sh` and `python` blocks are run. A `yaml` block with
no title is checked as part of a sweep or a task, and `text` is only shown.

A page's blocks run in order in one folder, as a reader would run them. That folder holds what
`evaluator init` writes, except for the pages that tell the reader to start in an empty one.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import evaluator
from evaluator import Sweep
from evaluator.providers.presets import PRESETS

ROOT = Path(__file__).parents[1]
MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [ROOT / "README.md", ROOT / "prompts" / "README.md", *MANUAL]
BY_SECTION = {ROOT / "docs" / "recipes.md", ROOT / "docs" / "studies.md"}  # each `##` stands alone
FROM_EMPTY_FOLDER = {ROOT / "README.md", ROOT / "docs" / "tutorial.md", *BY_SECTION}
BLOCK = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
OWN_SERVER = "http://127.0.0.1:8000/v1"  # what the pages call a server of the reader's


def answer(request):
    """A verdict that the request allows, if it asks for one."""
    found = re.search(r"'enum': \['([^']+)'", str(request.body))
    if found:
        return f'{{"verdict": "{found[1]}"}}'
    return '{"verdict": 1}' if "verdict" in str(request.body) else "Paris"


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def anchor_of(heading):
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


def anchors(page):
    return set(map(anchor_of, re.findall(r"^#+ (.*)$", prose_of(page), re.MULTILINE)))


def prose_of(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def examples():
    """Each page or section that has something to run, with its blocks."""
    block_or_heading = re.compile(rf"{BLOCK.pattern}|^## ([^\n]+)", BLOCK.flags)
    for page in PAGES:
        name, found = name_of(page), {}
        for *block, heading in block_or_heading.findall(page.read_text(encoding="utf-8")):
            if not heading:
                found.setdefault(name, []).append(block)
            elif page in BY_SECTION:
                name = f"{name_of(page)}#{anchor_of(heading)}"
        for name, blocks in found.items():
            if any(language in ("sh", "python") and not title for language, title, _ in blocks):
                yield pytest.param(page, blocks, id=name)


def test_the_readme_links_to_every_page():
    readme = prose_of(ROOT / "README.md")
    assert [page.name for page in MANUAL if f"]({name_of(page)})" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_block_is_of_a_known_kind_and_yaml_fits_the_schema(page):
    for language, title, body in BLOCK.findall(page.read_text(encoding="utf-8")):
        assert title or language in ("sh", "python", "yaml", "text"), body
        if language == "yaml" and not title:
            fields = YAML(typ="safe").load(body)
            is_sweep = fields.keys() <= Sweep.model_fields.keys()
            Sweep.model_validate({"tasks": ["any"]} | fields if is_sweep else {"tasks": [fields]})


@pytest.mark.real
@pytest.mark.parametrize(("page", "blocks"), list(examples()))
def test_the_examples_run(lab, page, blocks):
    lab.script = answer
    if page not in FROM_EMPTY_FOLDER:
        evaluator.init("starter", lab.folder)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for preset in PRESETS.values():
        environment |= dict.fromkeys(preset.key_envs, "made-up-key")
        environment |= {preset.url_env: lab.fake.url(preset.api)} if preset.url_env else {}
    environment["LAB_KEY"] = "made-up-key"

    scripts = []  # Python blocks share their names, so each runs after those before it
    for language, title, body in blocks:
        body = body.replace(OWN_SERVER, lab.fake.url())
        if title:
            (lab.folder / title).parent.mkdir(parents=True, exist_ok=True)
            (lab.folder / title).write_text(body, encoding="utf-8")
        elif language in ("sh", "python"):
            scripts += [body] * (language == "python")
            run = ["bash", "-euc", body] if language == "sh" else [sys.executable, "-c"]
            run += ["\n".join(scripts)] * (language == "python")
            done = subprocess.run(run, env=environment, capture_output=True, text=True, timeout=300)
            assert done.returncode == 0, body + done.stdout + done.stderr


@pytest.mark.real
def test_a_real_kernel_runs_the_notebook_and_shows_the_report_as_a_table(tmp_path):
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "docs" / "example.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=300)
    _, _, report, _, rescored = (cell.get("outputs") for cell in notebook.cells)

    assert "<table" in report[-1]["data"]["text/html"]
    assert "fake/careful beats fake/hasty" in report[-1]["data"]["text/html"]
    assert "0 new calls\n" in [output.get("text") for output in rescored]
