"""The page in headless Chromium. In every test it must ask for nothing and log no error."""

import shlex
import shutil

import pytest

from evaluator.core.wording import printable
from evaluator.report.html import excerpt
from tests.report.samples import ODD_ERROR, ODD_NAME, ODD_REPLY, recorded

pytestmark = pytest.mark.real
QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET.split())


@pytest.fixture
def visit(browser, tmp_path):
    file, requests, errors = tmp_path / "report.html", [], []
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", errors.append)

    def opened(run):
        page.goto(run.report().save(file).as_uri())
        return page

    yield opened
    page.close()
    assert {url for url in requests if not url.startswith("data:")} == {file.as_uri()}
    assert errors == []


def rows_shown(page):
    return [int(text.split()[1]) for text in page.locator(".item h3").all_inner_texts()]


def sides(page):
    return [page.locator(f"[name={name}] :checked").inner_text().strip() for name in "ab"]


def choose(page, **labels):
    for name, label in labels.items():
        page.locator(f"[name={name}]").select_option(label=label)


def test_rows_open_on_the_items_where_the_best_two_disagree(visit, lab):
    replies = {"c": ["no"] * 4, "a": ["yes", "yes", "no", "yes"], "b": ["no", "yes", "yes", "no"]}
    page = visit(recorded(lab, replies))
    assert (sides(page), rows_shown(page)) == (["a", "b"], [0, 2, 3])
    assert page.inner_text("#count").endswith("disagree: A scores higher on 2, B on 1.")
    left, right = page.locator(".item").first.locator(".side").all()
    assert [side.locator(".reply").inner_text() for side in (left, right)] == ["yes", "no"]
    assert "target yes" in right.inner_text()
    assert left.bounding_box()["y"] == right.bounding_box()["y"]
    choose(page, filter="where B scores higher")
    assert rows_shown(page) == [2]


def test_a_click_on_the_matrix_shows_that_pair(visit, study):
    page = visit(study)
    page.locator(".matrix tbody tr").nth(0).locator("td").nth(3).click()
    assert sides(page) == ["large + holistic (3 wordings)", "medium + holistic (3 wordings)"]
    assert page.locator("#rows h2").bounding_box()["y"] < 100
    assert rows_shown(page) == [0, 1, 2, 3, 4]
    assert "extracted unsupported\ntarget supported" in page.locator(".side").nth(1).inner_text()
    page.click("#more")
    assert rows_shown(page) == list(range(8)) and page.is_hidden("#more")


def test_the_keyboard_reaches_the_matrix_and_goes_on_to_the_rows(visit, study):
    page = visit(study)
    for _ in range(8):
        page.keyboard.press("Tab")
        if page.locator(".matrix :focus").count():
            break
    for key in ("ArrowDown", "ArrowLeft"):  # the first passes over the diagonal
        page.keyboard.press(key)
    assert page.inner_text(".readout").startswith("With large: holistic and atomic show no")
    page.keyboard.press("Enter")
    assert sides(page) == ["large + atomic (3 wordings)", "large + holistic (3 wordings)"]
    page.keyboard.press("Tab")
    assert page.locator("[name=a]:focus").count() == 1


def test_search_finds_and_marks_text_in_the_two_sides_only(visit, study):
    page = visit(study)
    choose(page, b="\u2003小模型 + atomic/b", filter="of any kind")
    page.fill("[name=search]", "模型 read CLAIM-17.")
    assert rows_shown(page) == [17]
    assert page.locator("mark").all_inner_texts() == ["模型 read claim-17."]
    for query in ("medium read", "claim-1.*", "(["):
        page.fill("[name=search]", query)
        assert rows_shown(page) == [] and page.inner_text("#count").endswith("finds 0.")


def test_markup_in_replies_names_and_errors_stays_text(visit, awkward):
    page = visit(awkward)
    page.fill("[name=search]", "<script>")
    assert printable(ODD_REPLY) in page.locator(".reply").all_inner_texts()
    assert printable(ODD_NAME) in sides(page)
    choose(page, filter="without an answer")
    assert ODD_ERROR in page.inner_text(".error")
    assert page.evaluate("window.obeyed") is None
    assert page.locator("#obeyed, #items img, #items script").count() == 0
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")


def test_each_task_and_scorer_has_its_rows(visit, awkward):
    page = visit(awkward)
    page.locator(".pairs").nth(1).locator("a").first.click()
    assert rows_shown(page) == [6, 7]
    assert page.locator(".badge").all_inner_texts() == ["5", "2"] * 2
    assert '{"verdict": 5}' in page.locator(".side").first.text_content()
    choose(page, task="unscored")
    assert page.inner_text("#count") == "8 items." and page.is_hidden("[name=scorer]")


def test_one_cell_opens_on_its_wrong_rows(visit, lab):
    page = visit(recorded(lab, {"only": ["yes", "no", "yes"]}))
    assert rows_shown(page) == [1] and page.is_hidden("[name=b]")


def test_a_page_that_lacks_rows_gives_the_command_that_prints_them(visit, lab, monkeypatch):
    monkeypatch.setattr(excerpt, "MAX_ROWS", 30)
    replies = {"it's a": ["yes"] * 50, "b": ["yes"] * 30 + ["no"] * 20, "c": ["no"] * 50}
    page = visit(recorded(lab, replies))
    assert page.inner_text("#count").startswith("20 items where A and B disagree")
    assert "This page holds" in page.inner_text("#count")
    assert "holds 10 of 50 items" in page.inner_text("#rest")
    command = shlex.split(page.inner_text("#rest code").replace("DIR", "runs/sweep"))
    assert lab.command(*command[1:]).stdout.count("── say") == 20


@pytest.mark.parametrize("name", ["study", "awkward"])
def test_it_fits_a_phone(visit, request, name):
    page = visit(request.getfixturevalue(name))
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for part in (".interval", ".track"):
        box = page.locator(part).first.bounding_box()
        assert box["x"] + box["width"] <= 360


def test_printing_opens_what_is_folded_and_closes_it_again(visit, study):
    page = visit(study)
    count = "document.querySelectorAll('.fold:not([open])').length"
    folded = page.evaluate(count)
    page.evaluate(f"addEventListener('beforeprint', () => {{ window.folded = {count}; }})")
    assert page.pdf().startswith(b"%PDF")
    assert page.evaluate("window.folded") == 0 < folded == page.evaluate(count)


def test_the_policy_stops_a_request_even_from_a_script(browser, lab):
    page = browser.new_page()
    page.goto(recorded(lab, {"only": ["yes"]}).report().save("report.html").resolve().as_uri())
    attempt = "(url) => fetch(url, {mode: 'no-cors'}).then(() => 'sent', () => 'stopped')"
    assert page.evaluate(attempt, lab.fake.url()) == "stopped"
    page.close()
