"""The HTML file as it is written, before any script runs."""

import base64
import hashlib
import json
import re
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import pytest

from evaluator import InputError
from evaluator.core.wording import printable
from evaluator.fake import Fault
from tests.lab import number_in
from tests.report.samples import LONG_NAME, ODD_ERROR, ODD_NAME, ODD_REPLY, recorded
from tests.viewer.serving import LONG_REPLY, SECRET, picture


class Page(HTMLParser):
    """Insists that every element is closed, and in order."""

    def __init__(self, run, max_mb=None, **options):
        super().__init__()
        report = run.report(**options)
        report.max_mb = max_mb
        self.source, self._tree = report.to_html(), TreeBuilder()
        self.feed(self.source)
        self.root = self._tree.close()
        self.text = words(self.root.find("body/main/div"))
        self.data = json.loads(self.root.find(".//script[@id='data']").text)
        self.tasks, self.texts = self.data["tasks"], self.data["texts"]
        self.bytes = len(self.source.encode())

    def handle_starttag(self, tag, attributes):
        self._tree.start(tag, dict(attributes))
        if tag in ("meta", "link", "img", "input"):
            self._tree.end(tag)

    def handle_endtag(self, tag):
        assert self._tree.end(tag).tag == tag

    def handle_data(self, data):
        self._tree.data(data)

    def all(self, kind):
        return [each for each in self.root.iter() if kind in each.get("class", "").split()]


def words(element):
    return " ".join(" ".join(element.itertext()).split())


def lines(table):
    return [[words(cell) for cell in row] for row in table.findall("tbody/tr")]


@pytest.fixture(scope="module")
def page(study):
    return Page(study)


@pytest.fixture(scope="module")
def odd(awkward):
    return Page(awkward)


def test_it_opens_with_the_sentences_of_the_terminal(study, page):
    said = [words(each) for each in page.all("answer")[0]]
    terminal = " ".join(study.report().to_text().split())
    assert len(said) > 2 and all(each in terminal for each in said)
    assert page.text.index(said[0]) < page.text.index("Ranking")
    assert not page.all("alerts")


def test_it_refers_to_nothing_outside_and_allows_only_its_own_script(odd):
    links = [each.get(name) for each in odd.root.iter() for name in ("src", "href", "action")]
    assert all(link.startswith(("#", "data:")) for link in filter(None, links))
    assert not re.search(r"url\(|@import", odd.root.find("head/style").text)
    [script] = [each.text for each in odd.root.iter("script") if not each.get("type")]
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = odd.root.find("head/meta[@http-equiv='Content-Security-Policy']").get("content")
    assert policy.startswith(f"default-src 'none'; script-src 'sha256-{digest}';")


def test_the_ranking_draws_each_interval_where_its_axis_says(study, page):
    table = page.all("intervals")[0]
    ticks = [float(each.text) / 100 for each in table.findall(".//div[@class='axis']/span")]
    for entry, row in zip(study.report().rankings, table.findall("tbody/tr"), strict=True):
        assert [words(cell) for cell in row][1:3] == [entry["model"], entry["prompt"]]
        styles = row.find(".//i").get("style") + row.find(".//b").get("style")
        shares = [float(each) / 100 for each in re.findall(r"(\d+\.\d)%", styles)]
        drawn = [ticks[0] + share * (ticks[-1] - ticks[0]) for share in shares]
        assert drawn == pytest.approx([entry["low"], entry["high"], entry["estimate"]], abs=0.001)


def test_no_score_stands_without_its_interval(page, odd):
    rows = [
        r
        for each in (page, odd)
        for r in each.root.iter("tr")
        if r.find("*[@class='figure']") is not None
    ]
    pairs = [
        [words(r.find(f"*[@class='{kind}']")) for kind in ("figure", "interval")] for r in rows
    ]
    assert len(pairs) > 150 and ["100.0%", "undefined"] in pairs
    for figure, interval in pairs:
        assert figure == "undefined" or re.fullmatch(r"\S+ to \S+|undefined", interval)


def test_the_matrix_gives_row_minus_column(page):
    [matrix] = page.all("matrix")
    names = [row[0].get("title") for row in matrix.findall("tbody/tr")]

    def square(a, b):
        found = matrix.findall("tbody/tr")[names.index(a)][1 + names.index(b)]
        return found.get("class"), words(found).split(" ")[0]

    assert square("large + holistic", "small + holistic") == ("better", "+50.0")
    assert square("small + holistic", "large + holistic") == ("worse", "-50.0")
    assert square("large + holistic", "large + atomic") == ("level", "+9.4")
    assert square("large + holistic", "small + atomic") == (None, "")


def test_wordings_slices_and_confusion_tables_need_no_option(page):
    assert "Scores by prompt" in page.text
    assert "large + atomic atomic/a 90.6% 75.8 to 96.8" in page.text
    assert "By gold" in page.text and "gold=unsupported" in page.text
    [table] = [each for each in page.all("confusion") if "medium + atomic." in each[0].text]
    assert lines(table.find(".//table")) == [
        ["supported", "30", "18", "0"],
        ["unsupported", "15", "33", "0"],
    ]


def test_unknown_cost_is_not_plotted_as_nothing(page, odd):
    assert "Score against tokens and cost" in page.text
    assert "Not shown: 3 of unknown cost." in page.text
    assert "Score against tokens" in odd.text and "and cost" not in odd.text


def test_an_incomplete_run_says_so_first_and_gives_bounds(odd):
    assert odd.text.startswith("INCOMPLETE")
    assert odd.root.find("head/title").text.endswith("(incomplete)")
    assert lines(odd.all("plain")[0]) == [[LONG_NAME, "7", "1", "62.5 to 75.0"]]


def test_each_task_and_scorer_has_a_chapter_and_a_line_of_the_summary(odd):
    names = ["say: exact", "say: $x", "single: exact", "unscored"]
    assert [words(each) for each in odd.all("overview")[0].iter("dt")] == names
    assert [each.find("h2").text.strip() for each in odd.all("chapter")] == names
    assert "2 models on 2 tasks" in odd.text and "The judge's own calls" in odd.text


def test_names_errors_and_replies_stay_text(odd):
    assert len(list(odd.root.iter("script"))) == 2
    assert not any(each.get("id") == "obeyed" or each.get("onerror") for each in odd.root.iter())
    assert printable(ODD_NAME) in odd.text and ODD_ERROR in odd.text
    assert printable(ODD_REPLY) in odd.texts
    assert not re.search("[\u202e\ud800\x1b]", odd.source)


def test_a_small_run_is_there_whole(page):
    [task] = page.tasks
    assert [item["row"] for item in task["items"]] == list(range(32))
    assert all(len(item["rows"]) == 36 for item in task["items"])
    assert not page.all("cut")


def test_nothing_is_cut_while_the_file_is_under_its_limit(varied):
    page = Page(varied)
    assert f"{LONG_REPLY} 3" in page.texts and len(page.tasks[0]["items"][0]["data"]) == 28
    assert set(map(base64.b64decode, page.data["media"].values())) == set(map(picture, range(4)))
    assert Page(varied, (page.bytes + 5000) / 1e6).source == page.source


def test_a_private_task_leaves_only_its_scores_in_the_file(lab):
    def script(request):
        return Fault(400, f"Bad: {request.prompt}") if number_in(request) == 3 else f"{SECRET}: A"

    lab.script = script
    options = [f"{SECRET} one", f"{SECRET} two"]
    scorer = {"type": "choice", "options": options, "target": options[0]}
    task = {"private": True, "id": "q", "prompts": {"p": "{{ q }}"}, "scorers": {"right": scorer}}
    lab.sweep([{"q": f"{SECRET} {n}"} for n in range(4)], task=task)
    page = Page(lab.run())
    assert "isotope" not in page.source and "This task is private" in page.text
    assert len(page.tasks[0]["items"]) == 4


def test_a_run_of_long_replies_keeps_to_its_size_and_to_the_disagreements(lab):
    filler = "<长>" * 500
    replies = {
        "a": [f"{n} {filler} yes" for n in range(200)],
        "b": [f"{n} {filler} {'yes' if n % 4 else 'no'}" for n in range(200)],
    }
    page = Page(run := recorded(lab, replies), 0.4)
    [task] = page.tasks
    assert 350_000 < page.bytes <= 400_000 and not page.all("cut")
    assert 2 < len(task["items"]) < 50 and all(item["row"] % 4 == 0 for item in task["items"])
    assert (task["total"], task["higher"][0]["counts"]) == (200, [[0, 50], [0, 0]])
    item = task["items"][0]
    assert page.texts[item["rows"][1]["reply"]["t"]] == replies["b"][item["row"]]
    assert len(Page(run).tasks[0]["items"]) == 200
    with pytest.raises(InputError, match="Give a number above 0"):
        Page(run, 0)


def test_tests_give_way_before_the_scores_of_slices_do(lab):
    replies = {f"m{k}": ["yes"] * k + ["no"] * (12 - k) for k in range(8)}
    whole = Page(run := recorded(lab, replies, slices=["n"]))
    assert "Comparisons by n" in whole.text and "Left out" not in whole.text
    page = Page(run, 0.25)
    assert "the tests within the 12 slices by n" in page.text and "--max-size" in page.text
    tables = [lines(each.all("intervals")[2]) for each in (whole, page)]
    assert tables[0] == tables[1] and len(tables[0]) == 12 * (8 + 1) and page.bytes <= 250_000


def test_a_run_without_any_score_has_a_page_that_says_so(lab):
    lab.script = lambda request: Fault(401)
    lab.sweep(3, models=["lab/a", "lab/b"])
    page = Page(lab.run())
    assert page.text.startswith("INCOMPLETE") and "No row has a score." in page.text
    assert not page.all("matrix")


def test_after_an_early_stop_only_the_wanted_items_count(lab):
    lab.script = lambda request: str(number_in(request)) if request.model == "a" else "no"
    lab.sweep(300, models=["lab/a", "lab/b"], early_stop={})
    run = lab.run()
    page, pairs = Page(run), run.report().results[0]["items"]
    assert "Early stopping saved" in page.text
    assert len(page.tasks[0]["items"]) == page.tasks[0]["total"] == pairs < 300


def test_the_rule_for_failed_rows_holds_for_disagreements_too(lab):
    run = recorded(lab, {"a": ["yes"] * 4, "b": ["yes", "no", None, None]})
    for rule, score, options in (("skip", None, []), ("wrong", 0, ["--failed", "wrong"])):
        page = Page(run, failed=rule)
        assert (page.tasks[0]["items"][3]["scores"], page.data["rules"]) == ([[1, score]], options)


def test_repeats_grids_steps_and_scores_without_a_range(lab):
    (lab.folder / "own.py").write_text("def size(row, reply):\n    return 1000 * row['n'] - 2500\n")
    lab.sweep(
        [{"n": n, "pair": n // 2} for n in range(6)],
        repeats=5,
        grid={"temperature": [0, 0.5]},
        task={
            "cluster": "pair",
            "prompts": {"twice": {"steps": ["Think {{ n }}", "Say {{ reply }}"]}},
            "scorers": {
                "size": {"type": "python", "function": "own.py:size"},
                "both": {"type": "exact", "target": "{{ n }}", "aggregate": "all"},
            },
        },
    )
    page = Page(lab.run())
    [task] = page.tasks
    keys = [side["key"] for side in task["sides"]]
    assert keys == ["params.temperature=0", "params.temperature=0.5"]
    assert task["items"][5]["scores"] == [[2500, 2500], [1, 1]]
    rows = task["items"][5]["rows"]
    assert len(rows) == 10 and rows[0]["turns"] == [["step 1", "5"]]
    assert "Each cluster is scored as one item" in page.text
