"""The main job, from the command line to the report."""

import json

import pytest

import evaluator
from tests.lab import wait_until


def test_recorded_replies_served_by_a_provider_give_their_published_score(lab, public_data):
    def read(name):
        return [json.loads(line) for line in (public_data / "wsc" / name).read_text().splitlines()]

    items, recorded = read("wsc273.jsonl")[:101], read("wsc_notebook_gpt35_outputs.jsonl")

    def script(request):
        asked = [
            number
            for number, item in enumerate(items)
            if f'S: {item["text"]}\nQ: Does "{item["pronoun"]}"' in request.prompt
        ]
        return recorded[asked[0]]["output"]

    lab.script = script
    lab.rows(items)
    lab.sweep(tasks=[{"use": "wsc273", "data": "rows.jsonl"}])
    rows = {row["row"]: row["scores"] for row in lab.run().rows() if row["prompt"] == "zero-shot"}

    assert len(rows) == 101
    assert sum(scores["substring"]["value"] for scores in rows.values()) == 70
    assert [rows[row]["accuracy"]["value"] for row in (16, 50)] == [1, 0]
    assert [rows[row]["substring"]["value"] for row in (16, 50)] == [0, 1]


@pytest.mark.real
def test_a_real_model_is_killed_with_its_run_and_the_run_goes_on(lab):
    model = "local/HuggingFaceTB/SmolLM2-135M-Instruct"
    command = ["run", "twins", "--out", lab.out, "--model", model, "--limit", 20]
    command += ["--param", "temperature=0", "--param", "max_tokens=8"]
    process = lab.start(*command)
    wait_until(lambda: len(lab.log()) >= 5, seconds=900)
    process.kill()
    process.wait()
    stored = len(lab.log())
    resumed = lab.command(*command)

    assert f"{40 - stored} new replies, {stored} stored" in resumed.stderr
    assert "llama" not in resumed.stderr.lower()
    results = evaluator.load(lab.out).report().to_json()["results"]
    assert [(each["items"], each["clusters"], each["cost_usd"]) for each in results] == [
        (20, 10, 0)
    ] * 2
