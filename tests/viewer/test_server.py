"""The viewer's server, through real sockets."""

import json
import re
import shutil
import signal
import socket

import pytest

import evaluator
from evaluator import InputError
from evaluator.fake import Answer, Fault
from evaluator.results.rows import search
from evaluator.store import log
from evaluator.viewer import rows as viewer_rows
from tests.lab import number_in
from tests.report.samples import recorded
from tests.viewer.serving import LONG_REPLY, SECRET, Client, picture, viewing


def rows_in(answer):
    return [each["item"]["row"] for each in answer["found"]]


def files_in(folder):
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in folder.rglob("*")}


def test_its_figures_are_those_of_the_json_report(study):
    expected = json.loads(study.report().render("json"))
    with viewing(study.path) as viewer:
        assert viewer.ask("report") == expected
        page = viewer.page()
    shown = re.findall(
        r'<td class="figure"><a href="#rows\?([^"]*)">(.*?)</a></td><td class="interval">(.*?)<',
        page,
    )
    shown = {link: (figure, interval) for link, figure, interval in shown}

    def key(label):
        name = label["model"].replace("小模型", "%E5%B0%8F%E6%A8%A1%E5%9E%8B")
        return f"model={name},prompt={label['prompt']}"

    arms = [each for each in expected["slices"] if "wordings" in each]
    entries = [*expected["results"], *expected["families"], *arms]
    assert len(entries) == 36 + 12 + 24
    for entry in entries:
        link = f"task=verdicts&amp;scorer=accuracy&amp;a={key(entry)}"
        link += f"&amp;slice=gold={entry['slice']['gold']}" if "slice" in entry else ""
        figure, low, high = map(float, re.findall(r"[\d.]+", " ".join(shown[link])))
        own = [100 * entry[name] for name in ("estimate", "low", "high")]
        assert [figure, low, high] == pytest.approx(own, abs=0.051)


def test_each_comparison_leads_to_the_items_that_it_counts(study):
    with viewing(study.path) as viewer:
        for entry in study.report().comparisons[::14]:
            a, b = (f"model={entry[n]['model']},prompt={entry[n]['prompt']}" for n in "ab")
            within = {"slice": f"gold={entry['slice']['gold']}"} if entry["slice"] else {}
            answer = viewer.ask("rows", a=a, b=b, disagree=1, count=0, **within)
            assert answer["wins"] == [entry["wins"], entry["losses"]]
            assert answer["items"] == entry["wins"] + entry["losses"]


def test_an_item_has_all_of_its_rows_whole(varied):
    with viewing(varied.path) as viewer:
        found = {each["task"]: each["item"] for each in viewer.ask("rows", id="q2")["found"]}
        [[_, before, medium, after]] = found["see"]["rows"][0]["asked"]
        served = viewer.get(f"/runs/sweep/media/{medium['digest']}")
        assert viewer.ask("rows", id="q")["items"] == 0
    assert (before.strip(), after.strip(), len(found["see"]["data"])) == ("Look:", "Say 2", 28)
    assert (served.body, served.headers["Content-Type"]) == (picture(2), "image/png")
    agent, fields, essay = (found[task]["rows"][1] for task in ("agent", "fields", "essay"))
    assert agent["turns"] == [["tool call", 'double({"n":2})'], ["returned", "4"]]
    assert (agent["reasoning"], agent["scores"][0]["extracted"]) == ("The tool has answered.", "3")
    assert fields["scores"][0]["parts"] == [["n", 0], ["unit", 1]] and fields["logprobs"]
    assert essay["reply"] == f"{LONG_REPLY} 2" and "on topic" in essay["scores"][1]["judges"][0][1]
    assert "handbook.pdf" in found["app"]["rows"][0]["output"]
    assert SECRET in found["hidden"]["rows"][0]["reply"]


def test_each_continuation_stands_beside_its_likelihood(lab):
    lab.script = lambda request: Answer(likelihoods={" Oslo": -3.0, " Rome": -0.25})
    prompt = {"context": "Q: {{ n }}\nA:", "continuations": ["Oslo", "Rome"]}
    scorer = {"type": "likelihood", "target": 1}
    lab.sweep(1, task={"prompts": {"rank": prompt}, "scorers": {"right": scorer}})
    with viewing(lab.run().path) as viewer:
        [row] = viewer.ask("rows")["found"][0]["item"]["rows"]
    shown = [(value, text.strip()) for value, text in row["likelihoods"]]
    assert shown == [("-3", "Oslo"), ("-0.25", "Rome")]


def test_pages_follow_each_other_across_tasks(varied):
    with viewing(varied.path) as viewer:
        pages = [viewer.ask("rows", count=5, **{"from": start}) for start in range(0, 25, 5)]
        truncated = viewer.ask("rows", status="truncated")
    listed = [(each["task"], each["item"]["id"]) for page in pages for each in page["found"]]
    assert listed == list(dict.fromkeys((row["task"], row["id"]) for row in varied.rows()))
    assert (rows_in(truncated), truncated["rows"]) == ([1], 2)


def test_a_search_goes_on_where_it_left_off_and_misses_nothing(lab, monkeypatch):
    for name, value in (("_SMALL_RUN", 10), ("_FIRST_ROWS", 4), ("_ROWS_PER_STEP", 4)):
        monkeypatch.setattr(search, name, value)
    said = {150: "a Zebra", 90: "ÉTÉ zebra", 30: "été"}
    lab.script = lambda request: said.get(number_in(request), "no") * (request.model == "c")
    lab.sweep(200, models=["lab/a", "lab/c"])
    lab.run()
    with viewing(lab.out) as viewer:
        assert sorted(rows_in(viewer.search("Été"))) == [30, 90]
        assert viewer.search("zebra", model="lab/a")["items"] == 0
        clock = iter(range(10**9))
        monkeypatch.setattr(viewer_rows, "_SEARCH_SECONDS", 4)
        monkeypatch.setattr(viewer_rows, "monotonic", lambda: next(clock))
        answers = [viewer.ask("rows", search="zebra")]
        while not answers[-1]["isDone"]:
            answers.append(viewer.ask("rows", search="zebra"))
    assert len(answers) > 5 and sorted(rows_in(answers[-1])) == [90, 150]
    early = next(each for each in answers if each["items"] == 2)
    assert early["searched"] < 0.2 and early["rows"] == 2


def test_a_live_run_is_followed_by_its_tail_alone(lab, monkeypatch):
    lab.sweep(40, prices={"lab/m": {"input": 1000, "output": 1000}})
    lab.run()
    [segment] = lab.out.glob("log/*.jsonl")
    lines, parsed = segment.read_bytes().splitlines(keepends=True), []
    shutil.rmtree(lab.out / "checkpoint")
    segment.write_bytes(b"".join(lines[:30]) + lines[30][:50])
    entry = log.index_entry
    monkeypatch.setattr(log, "index_entry", lambda *own: parsed.append(own) or entry(*own))
    with viewing(lab.out) as viewer:
        before = viewer.ask("progress")["stamp"]
        assert "INCOMPLETE" in viewer.page() and viewer.ask("rows")["items"] == 30
        with segment.open("ab") as file:
            file.write(lines[30][50:] + b"".join(lines[31:35]))
        segment.with_stem("000002").write_bytes(b"".join(lines[35:]))
        assert viewer.ask("progress")["stamp"] != before and viewer.ask("rows")["items"] == 30
        assert "INCOMPLETE" not in viewer.page() and viewer.ask("rows")["items"] == 40
        assert len(parsed) == 40
        segment.write_bytes(b"".join(lines[:10]))  # cut short, as by another program
        assert viewer.ask("report")["results"][0]["items"] == 15


def test_a_lane_has_spent_nothing_on_the_replies_that_it_reused(lab):
    lab.script = lambda r: Fault(400, "no") if number_in(r) == 3 else Answer("0", output_tokens=1)
    for rows, options in ((2, {"out": "earlier"}), (4, {"reuse": ["earlier"]})):
        lab.sweep(rows, prices={"lab/m": {"input": 0, "output": 1e6}})
        lab.run(**options)
    with viewing(lab.out) as viewer:
        viewer.page()
        progress = viewer.ask("progress")
    assert "$1.00 spent" in progress["summary"] and "$1.00" in progress["lanes"][0]["figures"]


def test_it_lists_versions_and_what_flipped_between_them(lab):
    lab.script = lambda r: (
        "no" if r.prompt.startswith("Tell") and number_in(r) < 3 else r.prompt[-1]
    )
    for prompt in ("Say {{ n }}", "Tell {{ n }}"):
        lab.sweep(8, task={"prompts": {"plain": prompt}})
        lab.run()
    with viewing(lab.out) as viewer:
        latest, first = viewer.ask("versions")["versions"]
        flips = viewer.ask("changes", against=first["name"])
        assert viewer.ask("changes", against=first["name"], ahead="a")["items"] == 0
        earlier = viewer.ask("report", run=first["name"])
        assert viewer.get("/runs/sweep@3/").status == 404
    assert "plain" in latest["changes"][0] and latest["scores"][0][2].startswith("62.5%")
    assert earlier == json.loads(evaluator.load(f"{lab.out}@1").report().render("json"))
    replies = [[item["rows"][0]["reply"] for item in side["items"]] for side in flips["sides"]]
    assert replies == [["no"] * 3, ["0", "1", "2"]] and flips["pairs"][0]["wins"] == [0, 3]


def test_a_run_of_recorded_replies_has_versions_too(lab):
    for replies in (["yes", "no"], ["yes", "yes"]):
        recorded(lab, {"a": replies}, id="n")
    with viewing(lab.out) as viewer:
        assert viewer.ask("changes", against="sweep@1")["pairs"][0]["wins"] == [1, 0]


def test_it_writes_nothing_and_runs_no_user_code(varied, tmp_path):
    folder = shutil.copytree(varied.path.parents[1], tmp_path / "copy") / "runs" / "sweep"
    shutil.rmtree(folder / "checkpoint")
    (folder.parents[1] / "app.py").write_text("raise SystemExit('it was imported')")
    before = files_in(tmp_path)
    with viewing(folder) as viewer:
        assert "Ranking" in viewer.page() and viewer.search("handbook")["items"] == 4
        assert not viewer.ask("progress")["isLive"] and viewer.ask("versions")
        assert viewer.get("/runs/sweep/rows.json", "POST").status == 405
    assert files_in(tmp_path) == before


def test_it_answers_only_to_loopbacks_names(study):
    with viewing(study.path) as viewer:
        port = viewer.port
        for host in ("example.test", f"example.test:{port}", "localhost.example.test", "[", ""):
            assert viewer.get("/runs/sweep/rows.json", Host=host).status == 403
        for host in (f"127.0.0.1:{port}", "LOCALHOST:9000"):
            assert viewer.get("/", Host=host).headers["Location"] == "/runs/sweep/"


def test_it_serves_nothing_outside_the_run_and_no_medium_that_can_run(lab):
    recorded(lab, {"a": ["yes"]})
    (outside := lab.folder / "outside.png").write_bytes(picture(1))
    (media := lab.out / "media").mkdir()
    (media / ("a" * 32)).symlink_to(outside)
    (media / ("b" * 32)).write_text('<svg xmlns="http://www.w3.org/2000/svg"><script/></svg>')
    with viewing(lab.out) as viewer:
        for path in ("media/" + "a" * 32, "media/..%2Frun.json", "run.json", "../../outside.png"):
            assert viewer.get(f"/runs/sweep/{path}").status == 404
        assert viewer.get("/runs/..%2F..%2Fruns%2Fsweep/").status == 404
        headers = viewer.get("/runs/sweep/media/" + "b" * 32).headers
        assert headers["Content-Type"] == "application/octet-stream"
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert "sandbox" in headers["Content-Security-Policy"]
        (lab.out / "log").mkdir(exist_ok=True)
        (lab.out / "log" / "000009.jsonl").symlink_to(lab.folder / "rows.jsonl")
        assert "is a link that leads out" in viewer.page()
        assert viewer.get("/runs/sweep/rows.json").status == 400


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("model=larg", 'Did you mean "large"'),
        ("a=model=large", "model=large,prompt=atomic"),
        ("slice=gold=maybe", "maybe"),
        ("min_score=high", "must be a number"),
        ("from=-1", "must be a whole number"),
        ("colour=red", "colour"),
    ],
)
def test_a_wrong_query_is_explained(study, query, said):
    with viewing(study.path) as viewer:
        response = viewer.get(f"/runs/sweep/rows.json?{query}")
    assert response.status == 400 and said in response.body.decode()


def test_a_folder_that_is_missing_empty_or_damaged_gets_a_message(lab):
    with pytest.raises(InputError, match="There is no run in"), viewing(lab.out):
        pass
    lab.out.mkdir(parents=True)
    with viewing(lab.out) as viewer:
        assert "No run has started in" in viewer.page()
        lab.script = lambda request: Answer("0")
        lab.sweep(2)
        lab.run()
        [items] = lab.out.glob("items/*.jsonl")
        whole = items.read_bytes()
        items.write_text("{}")
        assert "is missing or damaged" in viewer.page()
        items.write_bytes(whole)
        assert "50.0%" in viewer.page()
        (lab.out / "run.json").write_text("{")
        assert "run.json is missing or damaged" in viewer.page()
        shutil.rmtree(lab.out)
        assert "There is no run in" in viewer.page()


def test_runs_of_one_name_are_told_apart(study, varied):
    with viewing(study.path, varied.path) as viewer:
        assert re.findall(r'href="(/runs/.*?)"', viewer.get("/").body.decode()) == [
            "/runs/sweep/",
            "/runs/runs-sweep/",
        ]
        assert viewer.ask("rows", run="runs-sweep")["items"] == 24
        unrelated = viewer.get("/runs/sweep/changes.json?against=runs-sweep")
    assert unrelated.status == 400 and b"no task in common" in unrelated.body


def test_the_command_prints_its_address_and_ends_on_ctrl_c(lab, study):
    process = lab.start("view", study.path, "--no-browser")
    viewer = Client(process.stdout.readline().strip())
    assert viewer.url.startswith("http://127.0.0.1:") and viewer.get("/").status == 302
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0 and "Traceback" not in process.stderr.read()


def test_a_port_that_is_taken_is_named(study):
    refused = pytest.raises(InputError, match="Choose another with --port")
    with socket.create_server(("127.0.0.1", 0)) as taken, refused:
        evaluator.view(study, port=taken.getsockname()[1], browser=False)
