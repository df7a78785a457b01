"""Small model-written datasets in the Hub's columns, laid out as its repositories are."""

import json

import pyarrow as pa
from pyarrow import parquet

from evaluator.sweep.load import load_sweep

_SUMS = [(f"What is {n} + {n}?", 2 * n) for n in (1, 2)]
_UNSET = {"relation": None, "num_words": None}
HUB_ROWS = {
    "mmlu-pro": [
        {
            "question_id": n,
            "question": question,
            "options": ["2", "4", "6"],
            "answer": "AB"[n],
            "answer_index": n,
            "cot_content": "A: Add them.",
            "category": ("math", "law")[n],
            "src": "made up",
        }
        for n, (question, _) in enumerate(_SUMS)
    ],
    "gpqa": [
        {
            "Question": f"Which secret gas is number {n}?",
            "Correct Answer": "secret argon\n",
            **{f"Incorrect Answer {k}": f"secret gas {k}" for k in (1, 2, 3)},
            "Explanation": "A secret reason.",
            "High-level domain": "Chemistry",
        }
        for n in (1, 2)
    ],
    "math-500": [
        {"problem": q, "solution": "Add.", "answer": str(a), "subject": "Algebra", "level": 1}
        for q, a in _SUMS
    ],
    "aime24": [{"ID": f"2024-I-{a}", "Problem": q, "Solution": "", "Answer": a} for q, a in _SUMS],
    "aime25": [{"problem": q, "answer": str(a), "id": str(a)} for q, a in _SUMS],
    "bbh": [{"input": q, "target": str(a)} for q, a in _SUMS],
    "mgsm": [
        {"question": q, "answer": None, "answer_number": a, "equation_solution": None}
        for q, a in _SUMS
    ],
    "ifeval": [
        {"key": a, "prompt": q, "instruction_id_list": ["punctuation:no_comma"], "kwargs": [_UNSET]}
        for q, a in _SUMS
    ],
    "simpleqa": [
        {"metadata": "{'topic': 'Other', 'urls': []}", "problem": q, "answer": str(a)}
        for q, a in _SUMS
    ],
    "wmt": [
        {"translation": {"de": "Der Hund schläft im Garten.", "en": "The dog sleeps outside."}},
        {"translation": {"de": "Es regnet seit drei Tagen.", "en": "It has rained for days."}},
    ],
}
CODE_ROW = {
    "humaneval": {
        "task_id": "HumanEval/0",
        "prompt": 'import math\n\n\ndef root(x):\n    """The square root."""\n',
        "canonical_solution": "    return math.sqrt(x)\n",
        "test": "def check(candidate):\n    assert candidate(9) == 3\n",
        "entry_point": "root",
    },
    "mbpp": {
        "source_file": "problems.ipynb",
        "task_id": 11,
        "prompt": "Write a function for the square root.",
        "code": "def root(x): return x ** 0.5",
        "test_imports": ["import math"],
        "test_list": ["assert math.isclose(root(9), 3)", "assert root(0) == 0"],
    },
}


def write_repository(folder, name):
    """Write the task's rows under each of its configs, beside a split that it must not read."""
    source, table = (
        load_sweep(name, {"models": ["openai/any"]}, {}).sweep.tasks[0].data,
        pa.Table.from_pylist(HUB_ROWS[name]),
    )
    configs = []
    for config in (
        source.config if isinstance(source.config, list) else [source.config or "default"]
    ):
        (folder / config).mkdir(parents=True)
        splits = {source.split: table, "validation": table[:1]}
        for split, rows in splits.items():
            parquet.write_table(rows, folder / config / f"{split}.parquet")
        files = [{"split": split, "path": f"{config}/{split}.parquet"} for split in splits]
        configs.append({"config_name": config, "data_files": files})
    (folder / "README.md").write_text(f"---\nconfigs: {json.dumps(configs)}\n---\n")
    return folder
