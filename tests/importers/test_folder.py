"""Against logs that the real tools wrote: see tests/importers/logs/make.py."""

import json
import shutil
from pathlib import Path

import pytest

import evaluator
from evaluator import InputError, import_logs
from evaluator.report.compare.gate import gate
from tests.report.runs import invoke

LOGS = Path(__file__).parent / "logs"
INSPECT = LOGS / "inspect" / "cities.json"
MODEL = "openai/gpt-4o-mini"


def estimates(run):
    return {(r["task"], r["model"], r["scorer"]): r["estimate"] for r in run.report().results}


def edited(file, change, model=MODEL):
    log = json.loads(INSPECT.read_bytes())
    log["eval"]["model"] = model
    log["samples"] = [each for each in log["samples"] if change(each) is not False]
    file.write_text(json.dumps(log))
    return file


@pytest.mark.parametrize("name", ["cities.eval", "cities.json"])
def test_the_report_gives_inspects_own_scores(tmp_path, name):
    stated = {
        ("cities", MODEL, "/".join(dict.fromkeys([score["scorer"], score["name"]]))): metric[
            "value"
        ]
        for score in json.loads(INSPECT.read_bytes())["results"]["scores"]
        for metric in list(score["metrics"].values())[:1]
    }
    assert len(stated) == 4
    run = import_logs(LOGS / "inspect" / name, tmp_path / "run")
    assert estimates(run) == pytest.approx(stated)


def test_the_report_gives_lm_evals_own_scores_for_each_models_own_task(tmp_path):
    stated = {}
    for file in (LOGS / "lm-eval").rglob("results_*"):
        summary = json.loads(file.read_bytes())
        for task, totals in summary["results"].items():
            for name in (name for name in totals if "," in name and "stderr" not in name):
                scorer = name.removesuffix(",none").replace(",", "/")
                stated[task, summary["model_name"], scorer] = totals[name]
    assert len(stated) == 4
    run = import_logs(LOGS / "lm-eval", tmp_path / "run")
    assert estimates(run) == pytest.approx(stated)
    assert run.complete


def test_rows_keep_the_messages_tokens_and_failures_wherever_the_folder_goes(tmp_path):
    log = shutil.copy(INSPECT, tmp_path)
    import_logs(log, tmp_path / "run")
    Path(log).unlink()
    shutil.rmtree(tmp_path / "run" / "checkpoint")
    run = evaluator.load((tmp_path / "run").rename(tmp_path / "moved"))
    first = next(run.rows(id="0"))
    assert [message["role"] for message in first["messages"]] == ["system", "user"]
    assert first["reply"] == "The answer is Paris."
    assert first["scores"]["includes"]["extracted"] == "the answer is paris."
    assert first["scores"]["includes"]["target"] == "Paris"
    usage = json.loads(INSPECT.read_bytes())["stats"]["model_usage"][MODEL]
    assert sum(sum(row["tokens"].values()) for row in run.rows()) == usage["total_tokens"]
    [broken] = run.rows(status="failed")
    assert "the solver broke" in broken["error"]


def test_the_tools_score_stands_for_a_refusal_and_for_items_that_read_alike(tmp_path):
    def change(sample):
        sample["input"], sample["messages"] = "the same", []
        sample["scores"] = {"safe": {"value": "C" if sample["epoch"] == 1 else 7}}
        sample["output"]["choices"] = [
            {"message": {"content": str(sample["id"])}, "stop_reason": "content_filter"}
        ]

    run = import_logs(edited(tmp_path / "log.json", change), tmp_path / "run")
    assert all(row["reply"] == row["id"] for row in run.rows())
    assert list(estimates(run).values()) == [4]


def test_logs_with_other_items_and_epochs_are_paired_on_what_they_share(tmp_path, caplog):
    def fewer(sample):
        return sample["epoch"] == 1 and str(sample["id"]) != "0"

    other = edited(tmp_path / "other.json", fewer, "lab/other")
    run = import_logs([INSPECT, other], tmp_path / "run")
    assert "lab/other has 4 of the 10 rows" in caplog.text
    assert {each["pairs"] for each in run.report().comparisons} == {4}
    assert estimates(run)["cities", MODEL, "includes"] == pytest.approx(0.6)


def test_one_model_twice_is_two_contestants_and_other_questions_are_pointed_out(tmp_path, caplog):
    other = edited(tmp_path / "other.json", lambda sample: sample.update(input="Another?"))
    run = import_logs([INSPECT, other], tmp_path / "run")
    assert {row["model"] for row in run.rows()} == {MODEL, f"{MODEL}#2"}
    assert "different questions under 5 ids" in caplog.text


def test_logs_of_one_name_are_put_together_but_never_overlap(tmp_path):
    shards = [edited(tmp_path / f"{n}.json", lambda s, n=n: s["epoch"] == n) for n in (1, 2)]
    run = import_logs(shards, tmp_path / "run", names=["m", "m"])
    assert estimates(run)["cities", "m", "includes"] == pytest.approx(0.6)
    with pytest.raises(InputError, match="a second reply to item"):
        import_logs([INSPECT, INSPECT], tmp_path / "twice", names=["m", "m"])
    with pytest.raises(InputError, match="2 logs and 1 name"):
        import_logs(shards, tmp_path / "twice", names=["m"])
    assert not (tmp_path / "twice").exists()


def test_a_folder_that_holds_anything_is_left_untouched(tmp_path):
    import_logs(INSPECT, tmp_path / "run")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    with pytest.raises(InputError, match="already holds a run"):
        import_logs(LOGS / "lm-eval", tmp_path / "run")
    with pytest.raises(InputError, match="left untouched"):
        import_logs(INSPECT, tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_the_command_names_its_folder_and_only_other_replies_can_be_gated(lab, capsys):
    def all_wrong(sample):
        sample["scores"] = {name: {"value": "I"} for name in ("includes", "graded")}

    assert invoke(capsys, "import", INSPECT)[1] == "runs/cities\n"
    import_logs(edited(lab.folder / "new.json", all_wrong))
    assert gate("runs/cities", "runs/new", margin=0.01).exit_code in (5, 6)
    import_logs(INSPECT, "runs/again")
    with pytest.raises(InputError, match="share stored replies"):
        gate("runs/cities", "runs/again", margin=0.01)


def test_two_runs_of_lm_eval_with_the_very_same_replies_are_still_two_runs(tmp_path):
    [log] = (LOGS / "lm-eval" / "lab__writer").glob("samples_*")
    later = shutil.copy(log, tmp_path / log.name.replace("T07", "T08"))
    runs = [
        import_logs(each, tmp_path / str(n), names=["m"]) for n, each in enumerate([log, later])
    ]
    assert gate(*(str(run.path) for run in runs), margin=0.9).exit_code == 0


def test_a_log_that_was_never_scored_still_gives_its_replies(tmp_path):
    log = edited(tmp_path / "log.json", lambda sample: sample.update(scores=None))
    rows = list(import_logs(log, tmp_path / "run").rows())
    assert (rows[0]["reply"], rows[0]["scores"]) == ("The answer is Paris.", {})
