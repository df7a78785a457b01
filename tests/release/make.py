"""Records what this release writes and offers, for later releases to be tested against.

Put a sweep.yaml and its files into tests/release/VERSION, then run: python -m tests.release.make
Do not run it again once that version is released.
"""

import contextlib
import csv
import json
import os
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import evaluator
from evaluator.fake import Answer, FakeProvider
from tests.release.interface import interface
from tests.release.stored import contents

FOLDER = Path(__file__).with_name(evaluator.__version__.rpartition(".")[0])
MADE = ("run", "labels.csv", "results.json", "interface.txt")


def script(request):
    last = request.messages[-1]
    if request.model == "judge":
        return json.dumps({"verdict": "wrong" if "Is M" in request.prompt else "right"})
    if last["role"] == "tool":
        return f"The answer is {last['content']}"
    if request.tools:
        numbers = dict(zip("ab", map(int, re.findall(r"\d+", request.prompt)), strict=True))
        return Answer(reasoning="I add.", tool_calls=[{"name": "add", "arguments": numbers}])
    if request.prompt.startswith("Picture"):
        return Answer(likelihoods={" red": -0.5, " blue": -2.0})
    word = request.prompt.split()[-1]
    return word.upper() + "S" if request.model == "b" else word


def record():
    """Make a folder with two versions, of which the first reuses another run's replies."""
    run = {"sweep": "sweep.yaml", "progress": False}
    evaluator.run(**run, out="other", limit=1)
    evaluator.run(**run, out="run", limit=2, reuse=["other"])
    assert evaluator.run(**run, out="run").complete
    shutil.rmtree("other")

    evaluator.draw_labels("run", "drawn.csv", task="words", size=8)
    with Path("drawn.csv").open(encoding="utf-8-sig") as drawn:
        ids = [row["id"] for row in csv.DictReader(drawn)]
    labels = "".join(f"{each},{('right', 'wrong')[n % 2]}\n" for n, each in enumerate(ids))
    Path("labels.csv").write_text(f"id,label\n{labels}")

    stored = contents("run") | {"earlier": {"run@1": contents("run@1")}}
    Path("results.json").write_text(json.dumps(stored, ensure_ascii=False) + "\n")
    shutil.copytree("run", "untouched")
    Path("interface.txt").write_text("\n".join(sorted(interface())) + "\n")
    shutil.rmtree("run")
    Path("untouched").rename("run")


if __name__ == "__main__":
    shutil.rmtree(FOLDER / "run", ignore_errors=True)
    with TemporaryDirectory() as scratch, FakeProvider(script) as fake, contextlib.chdir(scratch):
        shutil.copytree(FOLDER, ".", ignore=shutil.ignore_patterns(*MADE), dirs_exist_ok=True)
        os.environ["LAB_URL"] = fake.url()
        record()
        for name in MADE:
            shutil.move(name, FOLDER / name)
