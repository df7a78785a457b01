"""The judge study from `init` to its report, on judges whose faults were planted."""

import json
import random
import re
from itertools import permutations
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import evaluator
from evaluator.data.settings import FileData
from evaluator.data.sources import read_rows
from evaluator.fake import Answer
from evaluator.tasks import asqa, qampari, truthfulqa
from tests.lab import wait_until
from tests.report.runs import words

PARTIAL = "partially_supported"
PUBLIC = {
    "judge-truthfulqa": (truthfulqa, "truthfulqa/TruthfulQA_v0_817.csv"),
    "judge-asqa": (asqa, "asqa/asqa_dev.json"),
    "judge-qampari": (qampari, "qampari/qampari_dev.json"),
}
OPENINGS = {
    path.read_text().partition("{{")[0]: path.stem.rpartition("-")[0]
    for path in (Path(__file__).parents[2] / "prompts" / "judge").glob("*-v?.txt")
}
CONCURRENCY = 32


def set_up(lab, files, judges):
    """Judges err on a tenth of the rows. Under atomic prompts, the lenient pass 40% of partials."""
    gold = {
        (row["question"], row["reply"]): row["gold"]
        for task, file in files.items()
        for row in PUBLIC[task][0].prepare_judged(
            [r for _, r in read_rows(FileData(file=str(file)))]
        )
    }

    def script(request):
        family = next(name for start, name in OPENINGS.items() if request.prompt.startswith(start))
        tagged = re.findall(r"<(\w+)>\n(.*?)\n</\1>", request.prompt, re.DOTALL)
        shown = permutations([text for _, text in tagged], 2)  # each wording has its own tags
        right = next(gold[pair] for pair in shown if pair in gold)
        planted = request.model.startswith("lenient") and (family, right) == ("atomic", PARTIAL)
        errs = random.Random(request.model + request.prompt).random() < (0.4 if planted else 0.1)
        verdict = right if not errs else "unsupported" if right == "supported" else "supported"
        tokens = (550 if family == "atomic" else 50) + len(request.prompt) % 100
        return Answer(json.dumps({"verdict": verdict}), input_tokens=400, output_tokens=tokens)

    lab.script = script
    file, *_ = evaluator.init("judge-study", lab.folder)
    sweep = YAML(typ="safe").load(file)
    sweep["models"] = [f"lab/{judge}" for judge in judges]
    sweep["providers"] = {"lab": lab.providers["lab"] | {"concurrency": CONCURRENCY}}
    sweep["tasks"] = [
        task | {"data": str(files[task["use"]]), "vars": {"reference": ["full"]}}
        for task in sweep["tasks"]
        if task["use"] in files
    ]
    file.write_text(json.dumps(sweep))


def check_findings(report):
    by_prompt = [e for e in report.comparisons if e["axis"] == "prompt" and e["slice"]]
    assert {(e["test"], e["method"]) for e in by_prompt} == {("sign", "bca-bootstrap")}
    for entry in by_prompt:
        atomic = entry["a"]["prompt"] == "atomic"
        planted = atomic and "lenient" in entry["a"]["model"] and entry["slice"]["gold"] == PARTIAL
        assert entry["verdict"] == ("b" if planted else None), entry
        width = entry["high"] - entry["low"]
        assert entry["difference"] == pytest.approx(-0.3 if planted else 0, abs=width)
        assert entry["token_ratio"]["estimate"] == pytest.approx(2 if atomic else 1, rel=0.03)
    return sum(entry["verdict"] == "b" for entry in by_prompt)


@pytest.mark.slow
def test_a_small_study_recovers_what_was_planted(lab):
    questions = [
        {"question": f"Who is in team {n}?", "answers": [[f"{c}{n}"] for c in "pqrs"]}
        for n in range(40)
    ]
    lab.rows(questions)
    set_up(lab, {"judge-qampari": lab.folder / "rows.jsonl"}, ["lenient", "even"])
    run = lab.run()
    assert len(str(run.report()).splitlines()) <= 42
    report = run.report(detail=True)
    assert lab.fake.calls == 80 * 9 * 2
    assert check_findings(report) == 2
    assert (len(report.families), len(report.confusions)) == (6, 6)
    assert f"With lab/lenient, on gold={PARTIAL}: holistic beats atomic" in words(report)
    assert "Tokens A/B" in str(report)


@pytest.mark.real
def test_the_whole_study_survives_a_kill_and_recovers_what_was_planted(lab, public_data):
    files = {task: public_data / file for task, (_, file) in PUBLIC.items()}
    set_up(lab, files, ["lenient-1", "lenient-2", "even-1", "even-2"])
    process = lab.start("run", "sweep.yaml")
    wait_until(lambda: lab.fake.calls > 15_000, seconds=280)
    process.kill()
    process.wait()
    assert "INCOMPLETE" in lab.command("report", lab.out, "--no-detail").stdout

    printed = lab.command("run", "sweep.yaml").stdout
    assert 43_200 <= lab.fake.calls <= 43_200 + 4 * CONCURRENCY
    report = evaluator.load(lab.out).report()
    assert printed == f"{report}\n" and len(printed.splitlines()) <= 42
    report = evaluator.load(lab.out).report(detail=True)
    assert report.complete
    assert [(e["items"], e["clusters"]) for e in report.results] == [(400, 200)] * 3 * 9 * 4
    assert check_findings(report) == 2 * 2 * 2  # datasets with partial rows, judges, rivals
