"""Against logs that the real tools wrote: see logs/make.py."""

import json
import shutil
import zipfile
from collections import defaultdict
from pathlib import Path
from statistics import mean

import pytest

from evaluator.core.calls import Failure, Reply
from evaluator.core.errors import InputError
from evaluator.importers.logs import read_logs

LOGS = Path(__file__).parent / "logs"
INSPECT_LOG = json.loads((LOGS / "inspect/cities.json").read_bytes())


def totals(results):
    """The mean over items of the mean over repeats, as both tools take it."""
    values = defaultdict(lambda: defaultdict(list))
    for result in results:
        for name, value in result.scores.items():
            values[name][result.id].append(value)
    return {name: mean(map(mean, items.values())) for name, items in values.items()}


def by_item(path):
    return {(result.id, result.repeat): result for result in read_logs(path)}


def test_an_inspect_sample_keeps_its_prompt_reply_and_usage():
    results = by_item(LOGS / "inspect/cities.eval")
    assert results == by_item(LOGS / "inspect/cities.json")
    assert len(results) == 10
    first = results["0", 0]
    assert (first.task, first.model) == ("cities", "openai/gpt-4o-mini")
    assert first.row == {"label": 0, "input": "What is the capital of France?", "target": "Paris"}
    assert [message["role"] for message in first.messages] == ["system", "user"]
    assert first.messages[0]["content"].startswith("Answer with the name")
    assert first.outcome.text == "The answer is Paris."
    assert first.extracted == {"includes": "the answer is paris."}
    usages = [r.outcome.usage for r in results.values() if isinstance(r.outcome, Reply)]
    stated = INSPECT_LOG["stats"]["model_usage"][first.model]
    assert sum(usage.input + usage.output for usage in usages) == stated["total_tokens"]


def test_a_sample_that_raised_is_a_failure_with_no_score():
    broken = by_item(LOGS / "inspect/cities.eval")["3", 1]
    assert isinstance(broken.outcome, Failure) and "the solver broke" in broken.outcome.message
    assert broken.scores == {}


def test_a_deflated_log_of_a_killed_run_with_rarer_values_is_read(tmp_path):
    sample = json.loads(json.dumps(INSPECT_LOG["samples"][0]))
    values = {"a": "Yes", "b": "0.5", "c": float("nan"), "d": "spam", "e": [1, "I"]}
    sample["scores"] = {name: {"value": value} for name, value in values.items()}
    sample["attachments"] = {"abc": "Paris"}
    parts = [{"type": "reasoning", "reasoning": "Hm"}, {"type": "text", "text": "attachment://abc"}]
    sample["output"]["choices"] = [{"message": {"content": parts}, "stop_reason": "max_tokens"}]
    with zipfile.ZipFile(tmp_path / "a.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_journal/start.json", json.dumps({"eval": INSPECT_LOG["eval"]}))
        archive.writestr("samples/0_epoch_1.json", json.dumps(sample))
    [result] = read_logs(tmp_path)
    assert result.scores == {"a": 1, "b": 0.5, "c": None, "d": None, "e/0": 1, "e/1": 0}
    reply = result.outcome
    assert (reply.text, reply.reasoning, reply.finish) == ("Paris", "Hm", "length")


@pytest.mark.parametrize("model", ["lab__writer", "lab__chooser"])
@pytest.mark.parametrize("given", [".", "results_*", "samples_*"])
def test_lm_eval_scores_add_up_to_its_own_totals(model, given):
    folder = LOGS / "lm-eval" / model
    [summary] = json.loads(next(folder.glob("results_*")).read_bytes())["results"].values()
    stated = {
        name.removesuffix(",none").replace(",", "/"): value
        for name, value in summary.items()
        if "," in name and "stderr" not in name
    }
    results = list(read_logs(folder if given == "." else next(folder.glob(given))))
    assert (len(results), len(stated)) == (5, 2)
    assert totals(results) == pytest.approx(stated)
    assert {result.model for result in results} == {model.replace("__", "/")}


def test_lm_eval_filters_become_scores_of_one_reply():
    first = by_item(LOGS / "lm-eval/lab__writer")["0", 0]
    assert first.task == "cities_written"
    assert first.messages == [{"role": "user", "content": "What is the capital of France?"}]
    assert first.outcome == Reply("The answer is Paris.")
    assert first.extracted == {"exact_match/whole": first.outcome.text, "exact_match/city": "Paris"}


def test_the_reply_to_a_multiple_choice_item_is_its_likeliest_option():
    for result in read_logs(LOGS / "lm-eval/lab__chooser"):
        assert result.outcome.text in ("Paris", "Rome", "Oslo")
        assert result.scores["acc"] == (result.outcome.text == result.row["answer"])
        assert result.extracted == {"acc": result.outcome.text}


def test_a_folder_may_hold_several_models_but_not_one_run_twice():
    assert len(list(read_logs(LOGS / "lm-eval"))) == 10
    with pytest.raises(InputError, match='both hold "cities" on openai/gpt-4o-mini'):
        list(read_logs(LOGS / "inspect"))


def test_what_is_no_log_is_refused(saved, tmp_path):
    whole = (LOGS / "inspect/cities.eval").read_bytes()
    for name, content in {
        "cut.eval": whole[:5000],
        "damaged.eval": whole[:3000] + bytes(9000) + whole[12000:],
        "data.json": '[{"q": 1}]',
        "data.jsonl": '{"q": 1}',
        "data.csv": "q,a\n1,2",
    }.items():
        with pytest.raises(InputError, match=f"{name}: not a log that can be read"):
            list(read_logs(saved(name, content)))
    (tmp_path / "out").mkdir()
    shutil.copy(next(LOGS.rglob("results_*")), tmp_path / "out")
    with pytest.raises(InputError, match=r"holds no logged samples.*--log_samples"):
        list(read_logs(tmp_path / "out"))


def lm_eval_samples(model):
    [path] = (LOGS / "lm-eval" / model).glob("samples_*")
    return path, [json.loads(line) for line in path.read_bytes().splitlines()]


def as_lines(samples):
    return "".join(json.dumps(sample) + "\n" for sample in samples)


def test_filters_that_no_line_names_are_all_kept(saved, tmp_path):
    path, samples = lm_eval_samples("lab__writer")
    for sample in samples:
        del sample["filter"]
    older = saved(path.name, as_lines(samples))
    stated = totals(read_logs(path))
    assert totals(read_logs(older)) == {
        "exact_match/filter-1": stated["exact_match/whole"],
        "exact_match/filter-2": stated["exact_match/city"],
    }
    shutil.copy(next(path.parent.glob("results_*")), tmp_path)
    assert totals(read_logs(older)) == stated


def test_a_column_of_the_data_does_not_replace_the_target(saved):
    path, [sample, *_] = lm_eval_samples("lab__writer")
    sample["doc"]["target"] = "its own"
    [result] = read_logs(saved(path.name, as_lines([sample])))
    assert (result.row["target"], result.row["data_target"]) == ("Paris", "its own")


@pytest.mark.parametrize("request_", [{"arg_0": "In", "arg_1": " Paris"}, {"arg_0": "In Paris"}])
def test_a_text_that_was_only_weighed_is_not_shown_as_a_reply(saved, request_):
    path, [sample, *_] = lm_eval_samples("lab__chooser")
    sample["arguments"] = {"gen_args_0": request_}
    del sample["resps"][1:], sample["filtered_resps"][1:]
    [result] = read_logs(saved(path.name, as_lines([sample])))
    assert (result.outcome.text, result.extracted, result.scores["acc"]) == ("", {}, 0)


def test_the_tokens_of_every_turn_count_and_those_of_another_model_do_not(saved):
    turns = {"input_tokens": 110, "output_tokens": 10}
    used = {"openai/gpt-4o-mini": turns, "lab/judge": {"input_tokens": 7, "output_tokens": 7}}
    log = INSPECT_LOG | {"samples": [INSPECT_LOG["samples"][0] | {"model_usage": used}]}
    [result] = read_logs(saved("turns.json", json.dumps(log)))
    assert result.outcome.usage[:2] == (110, 10)


def test_logs_without_samples_are_named_and_the_others_imported(saved, tmp_path, caplog):
    shutil.copy(LOGS / "inspect/cities.eval", tmp_path)
    header = {name: INSPECT_LOG[name] for name in ("version", "status", "eval")}
    for name, rest in {"a": {}, "b": {"samples": None}, "c": {"samples": []}}.items():
        saved(f"{name}.json", json.dumps(header | rest))
    with zipfile.ZipFile(tmp_path / "d.eval", "w") as archive:
        archive.writestr("header.json", json.dumps(header))
    saved(lm_eval_samples("lab__writer")[0].name, "")
    assert len(list(read_logs(tmp_path))) == 10
    assert caplog.text.count("has no samples") == 5
