"""Every example in the manual runs, page by page, against a fake provider.

A fenced block with a `title` is a file, and `sh` and `python` blocks are run. A `yaml` block with
no title is checked as part of a sweep or a task, and `text` is only shown.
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
PAGES = [ROOT / "README.md", ROOT / "prompts" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
OWN_SERVER = "http://127.0.0.1:8000/v1"  # what the pages call a server of the reader's


def answer(request):
    """A verdict that the request allows, if it asks for one."""
    found = re.search(r"'enum': \['([^']+)'", str(request.body))
    if found:
        return f'{{"verdict": "{found[1]}"}}'
    return '{"verdict": 1}' if "verdict" in str(request.body) else "Paris"


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere_and_every_block_can_be_run(page):
    text = page.read_text()
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", text)):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
    for language, title, body in BLOCK.findall(text):
        assert title or language in ("sh", "python", "yaml", "text"), body
        if language == "yaml" and not title:
            fields = YAML(typ="safe").load(body)
            is_sweep = fields.keys() <= Sweep.model_fields.keys()
            Sweep.model_validate({"tasks": ["any"]} | fields if is_sweep else {"tasks": [fields]})


@pytest.mark.real
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(lab, page):
    lab.script = answer
    evaluator.init("starter", lab.folder)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for preset in PRESETS.values():
        environment |= dict.fromkeys(preset.key_envs, "made-up-key")
        environment |= {preset.url_env: lab.fake.url(preset.api)} if preset.url_env else {}
    environment["LAB_KEY"] = "made-up-key"

    scripts = []  # Python blocks share their names, so each runs after those before it
    for language, title, body in BLOCK.findall(page.read_text()):
        body = body.replace(OWN_SERVER, lab.fake.url())
        if title:
            (lab.folder / title).parent.mkdir(parents=True, exist_ok=True)
            (lab.folder / title).write_text(body)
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
