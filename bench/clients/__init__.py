"""How each client is installed, and how it is given the job at its best.

Each has its progress display off, the same concurrency and plenty of retries. A cache that is off
by default is on only where the run will be killed, so that it costs no speed elsewhere.
"""

import json
import subprocess
import sys
import venv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.job import EVALUATOR, Job

_HERE = Path(__file__).parent
_ATTEMPTS = 20
_VERSION = "import sys, importlib.metadata as m; print(m.version(sys.argv[1]))"


@dataclass(frozen=True)
class Setup:
    job: Job
    out: Path  # a folder, empty at the first start
    programs: Path  # the bin folder of the client's environment
    resumable: bool = False


@dataclass(frozen=True)
class Client:
    command: Callable[[Setup], list[str]]
    requirements: tuple[str, ...] = ()
    recovers: bool = True  # it retries and resumes
    program: int = 0  # how many of its command's words start its command line, if it has one


def environment(setup: Setup) -> dict[str, str]:
    return {
        "OPENAI_BASE_URL": setup.job.url,
        "OPENAI_API_KEY": "made-up",
        "HOME": str(setup.out),
        "XDG_CACHE_HOME": str(setup.out / "cache"),
        "XDG_DATA_HOME": str(setup.out / "data"),
        "TQDM_DISABLE": "1",
    }


def install(name: str, cache: Path) -> str:
    """Make the peer's environment unless it is there, and give the peer's version."""
    folder = cache / name
    python, record = folder / "bin" / "python", folder / "installed-version"
    if not (record.exists() and python.exists()):
        print(f"Installing {name} into {folder}", file=sys.stderr)
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        pip = [str(python), "-m", "pip", "install", "--quiet", *CLIENTS[name].requirements]
        if subprocess.run(pip, stdout=sys.stderr).returncode:
            sys.exit(f"error: pip could not install {name}. Leave it out with --peers.")
        record.write_bytes(subprocess.check_output([python, "-c", _VERSION, name]))
    return record.read_text().strip()


def _inspect(setup: Setup) -> list[str]:
    job, logs = setup.job, setup.out / "logs"
    shared = ["--max-connections", job.concurrency, "--display", "none", "--log-dir", logs]
    if earlier := sorted(logs.glob("*.eval")):
        return _words(setup.programs / "inspect", "eval-retry", earlier[-1], *shared)
    task = setup.out / "task.py"  # it takes only a relative path
    task.write_bytes((_HERE / "inspect_task.py").read_bytes())
    return _words(
        setup.programs / "inspect", "eval", task.name, "-T", f"rows={job.rows}",
        "--model", "openai/gpt-4o-mini", "-M", "responses_api=false", "--max-tokens", 4096, *shared,
    )  # fmt: skip


def _lm_eval(setup: Setup) -> list[str]:
    job, tasks = setup.job, setup.out / "tasks"
    task = {
        "task": "capitals",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(job.rows)}},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_text": "question",
        "doc_to_target": "answer",
        "generation_kwargs": {"until": [], "max_gen_toks": 4096},
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    }
    tasks.mkdir(exist_ok=True)
    (tasks / "capitals.yaml").write_text(json.dumps(task))
    model = (
        f"model=m,base_url={job.url}/chat/completions,"
        f"num_concurrent={job.concurrency},max_retries={_ATTEMPTS}"
    )
    return _words(
        setup.programs / "lm_eval", "run", "--model", "local-chat-completions",
        "--model_args", model, "--apply_chat_template", "--include_path", tasks,
        "--tasks", "capitals", "--output_path", setup.out / "results", "--log_samples",
        *(["--use_cache", setup.out / "replies"] if setup.resumable else []),
    )  # fmt: skip


def _deluge(setup: Setup) -> list[str]:
    job = setup.job
    return _words(
        setup.programs / "python", _HERE / "deluge_job.py", job.url, job.rows,
        setup.out / "results.jsonl", job.concurrency, _ATTEMPTS,
        *([setup.out / "replies.db"] if setup.resumable else []),
    )  # fmt: skip


def _words(*arguments: object) -> list[str]:
    return list(map(str, arguments))


OURS, BARE, INSPECT = "evaluator", "bare loop", "inspect-ai"
CLIENTS = {
    OURS: Client(lambda setup: setup.job.ours(setup.out / "run"), program=len(EVALUATOR)),
    BARE: Client(lambda setup: setup.job.bare_loop(setup.out / "results.jsonl"), recovers=False),
    "lm-deluge": Client(_deluge, ("lm-deluge",)),
    "lm-eval": Client(_lm_eval, ("lm_eval[api]",), program=1),  # this extra needs no torch
    INSPECT: Client(_inspect, ("inspect-ai", "openai"), program=1),
}
PEERS = [name for name, client in CLIENTS.items() if client.requirements]
