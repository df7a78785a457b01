"""Runs lm-eval's tasks, here and by its own command. test_lm_eval.py starts this file offline."""

import json
import subprocess
import sys
import threading
import zlib
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import Request, urlopen

import pytest

import evaluator
from bench.offline import is_offline
from evaluator.core.errors import InputError
from evaluator.fake import Answer
from evaluator.fake.likelihoods import words

pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif(not is_offline(), reason="runs only in a namespace with no way out"),
]

COLOURS = ["red", "dark green", "blue", "very pale yellow"]
SUMS = """
output_type: generate_until
fewshot_split: train
num_fewshot: 1
description: "Add {these}.\\n\\n"
doc_to_text: "Q: {{ n }} + 1?\\nA:"
doc_to_target: "{{ n + 1 }}"
generation_kwargs: {until: ["Q:"], max_gen_toks: 20, do_sample: false, top_k: 3}
filter_list:
  - {name: first, filter: [{function: regex, regex_pattern: "([0-9]+)"}, {function: take_first}]}
  - name: last
    filter: [{function: regex, regex_pattern: "([0-9]+)", group_select: -1}, {function: take_first}]
metric_list: [{metric: exact_match, aggregation: mean, higher_is_better: true}]
"""
PICK = """
output_type: multiple_choice
doc_to_text: "Colour of {{ n }}:"
doc_to_choice: options
doc_to_target: label
metric_list: [{metric: acc}, {metric: acc_norm}]
"""
TASKS = {
    "sums": SUMS,
    "pick": PICK,
    "pick_few": PICK.replace("Colour", "Shade") + "process_docs: !function own.few",
    "subject": """
output_type: multiple_choice
doc_to_text: !function own.parity
doc_to_choice: "{{ ['Ann has ' ~ n, 'Bob has ' ~ n] }}"
doc_to_target: "{{ options[label] }}"
metric_list: [{metric: acc}]
""",
    "last_word": """
output_type: loglikelihood
doc_to_text: "It was {{ n }} and"
doc_to_target: " red"
metric_list: [{metric: acc}]
""",
    "translate": """
output_type: generate_until
doc_to_text: "Translate {{ n }}"
doc_to_target: "it is {{ n }} or else {{ n + 1 }} , I think"
metric_list: [{metric: bleu}, {metric: chrf}]
""",
    "own_metrics": """
output_type: generate_until
doc_to_text: "Say {{ n }}"
doc_to_target: "{{ n }}"
process_results: !function own.results
metric_list:
  - {metric: length, aggregation: mean, higher_is_better: true}
  - {metric: odd_only, aggregation: mean, higher_is_better: true}
""",
}
OWN = """
def few(docs):
    return docs.select(range(5))

def parity(doc):
    return doc["n"] % 2

def results(doc, replies):
    return {"length": len(replies[0])} | ({"odd_only": doc["n"] % 3 == 0} if doc["n"] % 2 else {})
"""
GROUP = """
group: picks
task: [pick, pick_few]
aggregate_metric_list: [{metric: acc_norm, weight_by_size: true}]
"""


def script(request):
    """Answer each prompt in its own way, and always in the same."""
    draw = zlib.crc32(request.prompt.encode())
    if request.is_echo:
        return Answer(likelihoods={f" {each}": -0.2 - draw % 997 / 400 for each in COLOURS})
    n = int([each for each in request.prompt.split() if each.isdecimal()][-1])
    return f"it is {n + draw % 2} or else {n + (draw % 3 > 0)}"


def write_task(lab, name, text):
    files = {split: str(lab.folder / f"{split}.jsonl") for split in ("test", "train")}
    head = f"task: {name}\ndataset_path: json\ndataset_kwargs: {json.dumps({'data_files': files})}"
    (lab.folder / "own" / f"{name}.yaml").write_text(f"{head}\ntest_split: test\n{text}\n")


@pytest.fixture
def own(lab, monkeypatch):
    """A folder of lm-eval tasks on local data. Returns what makes a sweep of some of them."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(lab.folder / "cache"))
    monkeypatch.setenv("HF_HOME", str(lab.folder / "hf"))
    lab.script = script
    for split, numbers in {"test": range(14), "train": range(100, 109)}.items():
        rows = [{"n": n, "options": COLOURS[: 3 + n % 2], "label": n % 3} for n in numbers]
        lab.rows(rows, f"{split}.jsonl")
    (lab.folder / "own").mkdir()
    for name, text in TASKS.items():
        write_task(lab, name, text)
    (lab.folder / "own" / "own.py").write_text(OWN)
    (lab.folder / "own" / "picks.yaml").write_text(GROUP)
    (lab.folder / "own" / "all.yaml").write_text(
        "group: all\ntask: [sums, subject, last_word, translate, own_metrics]"
    )
    return lambda *entries: lab.sweep(tasks=[{"include_path": "own"} | each for each in entries])


def with_tokenizer(lab):
    """Put the routes that lm-eval needs for likelihoods in front of the fake, and give the URL."""
    vocabulary = [""]  # the fake begins each text with a token of its own

    class Routes(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send(b"{}")

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.path == "/tokenize":
                found = words(json.loads(body)["prompt"])
                vocabulary.extend(set(found) - set(vocabulary))
                self.send(json.dumps({"tokens": [0, *map(vocabulary.index, found)]}).encode())
            elif self.path == "/detokenize":
                text = "".join(vocabulary[each] for each in json.loads(body)["tokens"])
                self.send(json.dumps({"prompt": text}).encode())
            else:
                url, kind = f"{lab.fake.url('openai')}/completions", "application/json"
                with urlopen(Request(url, body, {"Content-Type": kind})) as response:
                    self.send(response.read())

        def send(self, body):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    server = lab.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Routes))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    lab.callback(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}/v1/completions"


def by_lm_eval(lab, *arguments):
    """Run lm-eval's own command, and return its totals."""
    model = (
        f"model=m,base_url={with_tokenizer(lab)},tokenizer_backend=remote,tokenized_requests=False"
    )
    command = [sys.executable, "-m", "lm_eval", "run", "--model", "local-completions"]
    command += ["--model_args", model, "--output_path", "theirs", "--seed", "0,1234,None,1234"]
    done = subprocess.run([*command, *arguments], cwd=lab.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    [file] = lab.folder.glob("theirs/**/results*.json")
    return json.loads(file.read_text())["results"]


def sent(requests):
    """Count each prompt, with its settings if it asks for a text."""

    def settings(body):
        return body["max_tokens"], body["temperature"], tuple(body["stop"]), body.get("top_k")

    return Counter((each.prompt, each.is_echo or settings(each.body)) for each in requests)


def totals(run):
    return {(e["task"], e["scorer"]): e["estimate"] for e in run.report().to_json()["results"]}


def expected_totals(theirs, but=()):
    expected = {}
    for task, results in theirs.items():
        for key, value in results.items():
            metric, _, filter_name = key.partition(",")
            if filter_name and not metric.endswith("_stderr") and task not in but:
                name = metric if filter_name == "none" else f"{metric}/{filter_name}"
                expected[task, name] = value / 100 if metric in ("bleu", "chrf") else value
    return expected


def test_prompts_and_totals_are_those_of_lm_evals_own_command(lab, own):
    theirs = by_lm_eval(lab, "--include_path", "own", "--tasks", "picks,all")
    their_requests = sent(lab.fake.requests)
    before = len(lab.fake.requests)

    own({"lm_eval": "picks"}, {"lm_eval": "all", "weight": 0})
    run = lab.run()
    assert sent(lab.fake.requests[before:]) == their_requests
    expected = expected_totals(theirs, but=("picks", "all"))
    assert len(expected) == 12
    assert all(value not in (0, 1) for value in expected.values())
    assert totals(run) == pytest.approx(expected)
    [mean] = run.report().to_json()["models"]
    assert mean["estimate"] == pytest.approx(theirs["picks"]["acc_norm,none"])

    # The folder is read without its cached scores, the tasks, what was built, or lm-eval.
    for name in ("own", "cache", "runs/sweep/checkpoint"):
        (lab.folder / name).rename(lab.folder / f"gone-{len(name)}")
    assert totals(evaluator.load(lab.out)) == pytest.approx(expected)
    assert "lm_eval" not in sys.modules


def test_a_chat_has_the_prompt_as_one_message_and_resumes_for_nothing(lab, own):
    own({"lm_eval": "sums", "chat": True, "num_fewshot": 3, "metrics": "exact_match/last"})
    run = lab.run(limit=4)
    assert list(totals(run)) == [("sums", "exact_match/last")]
    assert len(lab.fake.requests) == 4
    for request in lab.fake.requests:
        [message] = request.messages
        assert request.route is None
        assert message["content"].startswith("Add {these}.\n\nQ: 10")
        assert message["content"].count("Q:") == 4
    assert lab.new_calls(limit=6) == 2


def test_f1_is_that_of_the_whole_set(lab, own):
    """lm-eval's command takes minutes over this metric's error, so its formula is the reference."""
    from sklearn.metrics import f1_score

    write_task(lab, "two", TASKS["subject"].replace("acc}", "f1}"))
    own({"lm_eval": "two"})
    run = lab.run()
    rows = list(run.rows())
    targets = [row["data"]["doc"]["n"] % 2 for row in rows]
    answers = [int(row["reply"].startswith("Bob")) for row in rows]
    assert 0 < f1_score(targets, answers) < 1
    assert totals(run) == pytest.approx({("two", "f1"): f1_score(targets, answers)})


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("unsafe_code: true\nprocess_docs: !function marks.run", 'bad" of "both" would run the'),
        ("process_results: !function executes.run", "would run the model's replies as code"),
        ("output_type: loglikelihood_rolling", "needs rolling likelihoods"),
        (
            PICK.replace("acc_norm", "mcc"),
            r"aggregates mcc .* \{lm_eval: both, metrics: \[acc\]\}",
        ),
        (SUMS + "repeats: 4", "scores several replies to a document together"),
    ],
    ids=["unsafe_code", "code_eval", "rolling", "aggregation", "repeats"],
)
def test_a_task_that_cannot_run_faithfully_is_refused_by_name(lab, own, text, problem):
    mark = f"open({str(lab.folder / 'ran')!r}, 'w').close()\nrun = None\n"
    (lab.folder / "own" / "marks.py").write_text(mark)
    (lab.folder / "own" / "executes.py").write_text(f"{mark}metric = 'code_eval'")
    write_task(lab, "bad", text)
    (lab.folder / "own" / "both.yaml").write_text("group: both\ntask: [pick, bad]")
    own({"lm_eval": "both"})
    with pytest.raises(InputError, match=problem) as refusal:
        lab.run()
    assert 'task "bad"' in str(refusal.value)
    assert lab.fake.calls == 0
    assert not (lab.folder / "ran").exists()
