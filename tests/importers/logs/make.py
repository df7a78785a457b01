"""Have the real Inspect and lm-eval write the logs in this folder, against the fake provider.

Each tool has its own environment. Some call home, so run this with no way out:

    unshare -n sh -c 'ip link set lo up && python make.py PATH/TO/inspect PATH/TO/lm_eval'

The questions are model-written. The provider answers "The answer is Paris." to all of them.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
CITIES = ["Paris", "Rome", "Oslo"]
QUESTIONS = [
    ("What is the capital of France?", "Paris"),
    ("What is the capital of Italy?", "Rome"),
    ("Which city holds the Louvre?", "Paris"),
    ("Where is the Nobel Peace Prize given?", "Oslo"),
    ("巴黎 is the Chinese name of which city?", "Paris"),
]
INSPECT_TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import Score, accuracy, includes, mean, scorer
from inspect_ai.solver import generate, solver, system_message

@scorer(metrics=[accuracy()])
def graded():
    async def score(state, target):
        return Score(value="CPINC"[int(state.sample_id)])
    return score

@scorer(metrics={"*": [mean()]})
def style():
    async def score(state, target):
        return Score(value={"named": target.text in state.output.completion, "words": 0.25})
    return score

@solver
def break_once():
    async def solve(state, generate):
        if (int(state.sample_id), state.epoch) == (3, 2):
            raise RuntimeError("the solver broke")
        return state
    return solve

@task
def cities():
    return Task(
        dataset=json_dataset("cities.jsonl", FieldSpec("question", "answer", metadata=["label"])),
        solver=[system_message("Answer with the name of a city. " * 5), break_once(), generate()],
        scorer=[includes(), graded(), style()],
        epochs=2,
        fail_on_error=False,
    )
"""
LM_EVAL_BASE = {
    "dataset_path": "json",
    "dataset_kwargs": {"data_files": {"test": "cities.jsonl"}},
    "test_split": "test",
    "doc_to_text": "{{question}}",
}
FIRST = {"function": "take_first"}
LM_EVAL_TASKS = {
    "cities_written": {
        "output_type": "generate_until",
        "doc_to_target": "answer",
        "generation_kwargs": {"until": ["\n"]},
        "metric_list": [{"metric": "exact_match"}],
        "filter_list": [
            {"name": "whole", "filter": [FIRST]},
            {
                "name": "city",
                "filter": [{"function": "regex", "regex_pattern": r"is (\w+)"}, FIRST],
            },
        ],
    },
    "cities_chosen": {
        "output_type": "multiple_choice",
        "doc_to_choice": CITIES,
        "doc_to_target": "label",
        "metric_list": [{"metric": "acc"}, {"metric": "acc_norm"}],
    },
}


def write_tasks(work):
    rows = [
        {"id": str(n), "question": question, "answer": answer, "label": CITIES.index(answer)}
        for n, (question, answer) in enumerate(QUESTIONS)
    ]
    (work / "cities.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (work / "task.py").write_text(INSPECT_TASK)
    for name, task in LM_EVAL_TASKS.items():
        (work / f"{name}.yaml").write_text(json.dumps({"task": name} | LM_EVAL_BASE | task))


def run_tools(work, inspect, lm_eval, url):
    env = {
        "PATH": os.defpath,
        "HOME": str(work),
        "OPENAI_BASE_URL": url,
        "OPENAI_API_KEY": "made-up",
        "HF_HUB_OFFLINE": "1",
        "DO_NOT_TRACK": "1",
    }

    def run(program, arguments):
        subprocess.run([program, *arguments.split()], cwd=work, env=env, check=True, timeout=200)

    run(
        inspect,
        "eval task.py --model openai/gpt-4o-mini -M responses_api=false --display plain "
        "--log-dir raw --log-format json",
    )
    [raw] = (work / "raw").glob("*.json")
    raw.rename(work / "raw/cities.json")
    scrub(work / "raw/cities.json")
    run(inspect, "log convert raw/cities.json --to eval --output-dir out/inspect")
    shutil.copy(work / "raw/cities.json", work / "out/inspect")

    common = "run --include_path . --output_path out/lm-eval --log_samples"
    run(
        lm_eval,
        f"{common} --tasks cities_written --model local-chat-completions --apply_chat_template "
        f"--model_args model=lab/writer,base_url={url}/chat/completions",
    )
    # Chat APIs give no log-likelihoods, so lm-eval's own seeded model stands in.
    run(lm_eval, f"{common} --tasks cities_chosen --model dummy --model_args model=lab/chooser")
    for summary in (work / "out/lm-eval").glob("*/results_*.json"):
        scrub(summary)


def scrub(path):
    """Drop what describes the machine."""
    private = {"pretty_env_info", "traceback", "traceback_ansi", "config_source"}

    def clean(value):
        if isinstance(value, dict):
            return {key: "" if key in private else clean(part) for key, part in value.items()}
        return [clean(part) for part in value] if isinstance(value, list) else value

    log = clean(json.loads(path.read_text()))
    path.write_text(json.dumps(log, ensure_ascii=False, separators=(",", ":")) + "\n")


def main(inspect, lm_eval):
    command = [sys.executable, "-m", "evaluator.fake", "--reply", "The answer is Paris."]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as provider,
    ):
        try:
            write_tasks(Path(folder))
            run_tools(Path(folder), inspect, lm_eval, provider.stdout.readline().strip())
        finally:
            provider.terminate()
        for made in Path(folder, "out").iterdir():
            shutil.rmtree(HERE / made.name, ignore_errors=True)
            shutil.copytree(made, HERE / made.name)


if __name__ == "__main__":
    main(*sys.argv[1:])
