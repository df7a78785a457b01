"""The single file and the viewer in headless Chromium. Neither may ask elsewhere or log."""

import shlex
import shutil
import subprocess
from contextlib import ExitStack
from threading import Event

import pytest
from typer.testing import CliRunner

from evaluator.cli import build_app
from evaluator.core.wording import printable
from evaluator.fake import Answer, Fault
from tests.lab import number_in
from tests.report.samples import MARKUP, ODD_ERROR, ODD_NAME, ODD_REPLY, recorded
from tests.viewer.serving import LONG_REPLY, SECRET, viewing

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=60_000)
pytestmark = pytest.mark.real
both = pytest.mark.parametrize("kind", ["file", "viewer"])
QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET.split())


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """Gives a run's address as a file or in a viewer. Each is made once."""
    known = {}
    with ExitStack() as servers:

        def of(run, kind):
            if (key := (str(run.path.absolute()), kind)) not in known:
                file = tmp_path_factory.mktemp("page") / "report.html"
                known[key] = (
                    run.report().save(file).as_uri()
                    if kind == "file"
                    else servers.enter_context(viewing(key[0])).url
                )
            return known[key]

        yield of


@pytest.fixture
def visit(browser):
    homes, requests, errors = ["data:"], [], []
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.set_default_timeout(60_000)
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", errors.append)

    def opened(url, view=""):
        homes.append(url)
        page.goto(url + view)
        return page

    yield opened
    page.close()
    assert [url for url in requests if not url.startswith(tuple(homes))] == []
    assert errors == []


def counts(page, said):
    """Wait until the rows are counted so, and return the numbers of those that are shown."""
    expect(page.locator("#count")).to_have_text(said)
    expect(page.locator("#items")).not_to_have_attribute("aria-busy", "true")
    return [int(text.split()[1]) for text in page.locator("#items h3").all_inner_texts()]


def choose(page, **labels):
    for name, label in labels.items():
        page.locator(f"#rows [name={name}]").select_option(label=label)


def chosen(page, *names):
    return [page.locator(f"#rows [name={name}] :checked").inner_text().strip() for name in names]


def printed(page, run):
    """How many items and rows the command under the rows prints."""
    _, show, _, *options = shlex.split(page.inner_text("#command"))
    done = CliRunner().invoke(build_app(), [show, str(run.path), *options], catch_exceptions=False)
    return done.stdout.count("\n── ") + done.stdout.startswith("── ")


@both
def test_a_figure_leads_to_its_rows_and_every_view_has_an_address(visit, address, study, kind):
    page = visit(address(study, kind))
    assert page.locator(".answer").first.bounding_box()["y"] < 300 and page.is_hidden("#rows")
    square = page.locator(".matrix tbody tr").nth(0).locator("td").nth(3)
    square.scroll_into_view_if_needed()
    left = page.evaluate("scrollY")
    square.click()
    pair = "8 items where A and B disagree, with 48 rows: A scores higher on 8, B on 0."
    assert counts(page, pair) == list(range(8))
    assert chosen(page, "a", "b") == ["large + holistic", "medium + holistic"]
    a, b = page.locator(".item").first.locator(".side").all()
    assert "extracted unsupported\ntarget supported" in b.inner_text()
    assert a.bounding_box()["y"] == b.bounding_box()["y"]

    choose(page, slice="gold=supported")
    sliced = "4 items where A and B disagree, with 24 rows: A scores higher on 4, B on 0."
    assert counts(page, sliced) == [0, 2, 4, 6]
    page.reload()
    assert counts(page, sliced) == [0, 2, 4, 6] and chosen(page, "slice") == ["gold=supported"]
    page.locator(".item h3 a").nth(1).click()
    assert counts(page, "1 item, with 36 rows.") == [2]
    page.reload()
    assert counts(page, "1 item, with 36 rows.") == [2]
    for said in (sliced, pair):
        page.go_back()
        counts(page, said)
    page.go_back()
    page.wait_for_function(f"() => scrollY === {left}")
    page.locator(".confusion a").last.dispatch_event("click")
    expect(page.locator("#count")).to_contain_text("where the target is unsupported and the answer")
    page.click("text=Clear the filters")
    page.click("#pager [rel=next]")
    expect(page.locator("#pager")).to_contain_text("Items 4 to 6")
    assert counts(page, "32 items, with 1,152 rows.") == [3, 4, 5]


@both
def test_the_keyboard_reaches_the_matrix_the_rows_and_the_search(visit, address, study, kind):
    page = visit(address(study, kind))
    page.locator(".matrix [tabindex='0']").focus()
    for key in ("ArrowDown", "ArrowLeft"):  # the first passes over the diagonal
        page.keyboard.press(key)
    assert page.inner_text(".readout").startswith("With large: holistic and atomic show no")
    page.keyboard.press("Enter")
    expect(page.locator("#rows h2")).to_be_focused()
    page.keyboard.press("/")
    page.keyboard.type("模型 read CLAIM-17.")
    expect(page.locator("#count")).to_contain_text("0 items")
    page.locator("text=Search all rows").press("Enter")
    assert counts(page, "1 item, with 9 rows.") == [17]
    assert set(page.locator("mark").all_inner_texts()) == {"模型 read claim-17."}
    page.fill("[name=search]", "claim-1.*([")
    assert counts(page, "0 items.") == []


@both
def test_an_item_shows_everything_that_its_rows_have(visit, address, varied, kind):
    page = visit(address(varied, kind), "#rows")
    choose(page, status="truncated")
    assert counts(page, "1 item, with 2 rows.") == [1]
    page.fill("[name=id]", " q2 ")
    assert counts(page, "6 items, with 11 rows.") == [2] * 6
    see, agent, fields, essay, hidden, app = page.locator(".item").all()
    see.locator("img").evaluate("(image) => image.decode()")
    assert "c24\ncell 24" in see.inner_text()
    assert 'tool call\ndouble({"n":2})\nreturned\n4\nReasoning\nThe tool has' in agent.inner_text()
    fields.locator("text=Log-probabilities").first.click()
    expect(fields.locator("details:has-text('Log-prob') dt").first).to_be_visible()
    assert "n 0\nunit 1" in fields.inner_text()
    assert f"{LONG_REPLY} 2" in essay.inner_text() and "brief and on topic" in essay.inner_text()
    assert "handbook.pdf" in app.inner_text()
    assert (SECRET in hidden.inner_text()) == (kind == "viewer")
    assert ("hidden is private" in page.inner_text("#rows")) == (kind == "file")


@both
def test_markup_stays_text_and_it_fits_a_phone_in_both_themes(visit, address, awkward, kind):
    page = visit(address(awkward, kind), "#rows?task=say&search=%3Cscript%3E")
    counts(page, "8 items, with 16 rows.")
    assert printable(ODD_REPLY) in page.locator(".reply").all_inner_texts()
    assert printable(ODD_NAME) in page.locator(".side bdi").all_inner_texts()
    choose(page, status="without an answer")
    expect(page.locator(".error")).to_contain_text(ODD_ERROR)
    choose(page, status="any", model=ODD_NAME.replace("\u202e", "\\u202e"))
    expect(page.locator("#command")).to_contain_text("\\u202e'")
    words = subprocess.check_output(
        ["bash", "-c", f"printf '%s\\n' {page.inner_text('#command')}"], env={"LC_ALL": "C.UTF-8"}
    )
    assert ODD_NAME in words.decode().splitlines()
    assert page.evaluate("window.obeyed") is None
    assert page.locator("#obeyed, #items img, #items script").count() == 0
    page.set_viewport_size({"width": 360, "height": 700})
    for screen in ("Rows", "Results"):
        page.click(f"nav >> text={screen}")
        expect(page.locator("nav [aria-current]")).to_have_text(screen)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 25, 32)")
    page.click("#theme")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


VIEWS = [
    "a=model%3Dlab/a,prompt%3Dp&b=model%3Dlab/b,prompt%3Dq&disagree=1",
    "a=model%3Dlab/a,prompt%3Dp&b=model%3Dlab/b,prompt%3Dp/2&ahead=b",
    "scorer=exact/pass@2&model=lab/a&wrong=1",
    "scorer=exact/majority&disagree=1&prompt=p&slice=odd%3D1",
    "scorer=exact&max_score=0&model=lab/b&prompt=q",
    "status=failed&status=unparsed",
    "search=no+idea&model=lab/b",
]


def test_the_file_the_viewer_and_the_command_pick_the_same_rows(visit, address, lab):
    def script(request):
        n = number_in(request)
        draw = (n * 7 + len(request.prompt) + ord(request.model) + lab.fake.calls // 5) % 9
        return Fault(400) if n + draw == 20 else "no idea" if draw == 8 else str(n + (draw > 4))

    scorer = {"type": "number", "target": "{{ n }}", "metrics": ["majority", "pass@2"]}
    prompts = {"p/1": "Say {{ n }}", "p/2": "Now {{ n }}?", "q": "And so, {{ n }}"}
    lab.script = script
    lab.sweep(
        [{"n": n, "odd": n % 2} for n in range(16)],
        models=["lab/a", "lab/b"],
        repeats=3,
        task={"prompts": prompts, "scorers": {"exact": scorer}, "slices": ["odd"]},
    )
    run = lab.run()

    def listed(url):
        for view in VIEWS:
            page = visit(url, f"#rows?{view}")
            page.wait_for_function("() => byId('command').textContent && !byId('items').ariaBusy")
            said = page.inner_text("#count")
            assert int(said.split()[0]) == printed(page, run), (view, said)
            yield said, page.inner_text("#items")
            page.evaluate("byId('command').textContent = ''")

    in_file = list(listed(address(run, "file")))
    assert in_file == list(listed(address(run, "viewer")))
    assert sum(not said.startswith("0") for said, _ in in_file) >= len(VIEWS) - 1
    for options in ({"majority": True}, {"pass_at": 2, "failed": "wrong"}):
        report = run.report(**options)
        page = visit(report.save(f"{len(options)}.html").resolve().as_uri())
        page.locator("a[href*=disagree]:not(.matrix a)").first.dispatch_event("click")
        line = page.locator("tr:has(a[href*=disagree]:not(.matrix a)) [data-name='W-L']").first
        expect(page.locator("#count")).to_contain_text("disagree")
        differing = sum(map(int, line.text_content().split("-")))
        assert int(page.inner_text("#count").split()[0]) == printed(page, run) == differing


def test_a_file_that_lacks_rows_says_so_and_counts_the_whole_run(visit, lab):
    long = [f"{n} {'word ' * 400}" for n in range(200)]
    replies = {"it's a": [f"{e} yes" for e in long], "b": long[:150] + ["yes"] * 50}
    report = (run := recorded(lab, replies)).report()
    report.max_mb = 0.2
    page = visit(report.save("report.html").resolve().as_uri(), "#rows")
    page.click("text=Where the best two")
    expect(page.locator("#limits")).to_contain_text("In the whole run they disagree on 150")
    assert printed(page, run) == 150


def test_a_run_in_progress_shows_its_models_and_its_scores_update(visit, lab):
    go_on = Event()

    def script(request):
        is_held = lab.fake.calls > 16 and not go_on.is_set()
        return Fault(429, retry_after=0.2) if is_held else Answer(str(number_in(request)))

    lab.script = script
    lab.provider("other", lambda request: Fault(401, "Bad key."))
    price = {"input": 1000, "output": 1000}
    settings = {"concurrency": 1, "max_retries": 1000}
    lab.sweep(30, models=["lab/m", "other/m"], lab=settings, prices={"lab/m": price})
    lab.out.mkdir(parents=True)
    with viewing(lab.out) as viewer:
        page = visit(viewer.url)
        expect(page.locator("h1")).to_have_text("Waiting for the run")
        running = lab.start("run", "sweep.yaml", "--out", lab.out)
        expect(page.locator("#progress")).to_contain_text("is running")
        expect(page.locator(".lane").first).to_contain_text("$")
        expect(page.locator(".lane").first).to_contain_text("rate limit")
        expect(page.locator(".lane").last).to_contain_text("Bad key")
        page.click("nav >> text=Rows")
        expect(page.locator("#count")).to_contain_text("item")
        so_far = page.inner_text("#count")
        go_on.set()
        running.communicate(timeout=120)
        expect(page.locator("#notice")).to_contain_text("new results")
        assert page.inner_text("#count") == so_far != "30 items."
        page.click("nav >> text=Results")
        expect(page.locator(".intervals").first).to_contain_text("88.6 to 100.0")
        expect(page.locator("#progress")).to_contain_text("is incomplete")
        page.goto("about:blank")


def test_the_viewer_lists_versions_and_what_flipped(visit, lab):
    lab.script = lambda r: "no" if r.prompt[0] == "T" and number_in(r) < 3 else r.prompt[-1]
    for prompt in ("Say {{ n }}", "Tell {{ n }}"):
        models = [{"model": "lab/m", "name": ODD_NAME}]
        lab.sweep(8, models=models, task={"name": MARKUP, "prompts": {"plain": prompt}})
        lab.run()
    with viewing(lab.out) as viewer:
        page = visit(viewer.url, "#history")
        page.click("text=What flipped since 1")
        expect(page.locator("#verdict")).to_contain_text("3 flipped: A scores higher on 0, B on 3")
        assert page.locator("#flipped .reply").all_inner_texts()[:4] == ["no", "0", "no", "1"]
        assert printable(ODD_NAME) in page.inner_text("#flipped")
        assert MARKUP in page.text_content("#versions")
        assert page.locator("#obeyed, main img[src=x], main script").count() == 0
        page.go_back()
        page.click("text=Version 1")
        expect(page.locator("h1")).to_have_text("sweep@1")
        assert "100.0%" in page.inner_text(".answer")
        page.goto("about:blank")


def test_printing_opens_what_is_folded_and_closes_it_again(visit, address, study):
    page = visit(address(study, "file"))
    count = "document.querySelectorAll('.fold:not([open])').length"
    folded = page.evaluate(count)
    page.evaluate(f"addEventListener('beforeprint', () => {{ window.folded = {count}; }})")
    assert page.pdf().startswith(b"%PDF")
    assert page.evaluate("window.folded") == 0 < folded == page.evaluate(count)


def test_the_policy_stops_a_request_even_from_a_script(browser, address, study, lab):
    page = browser.new_page()
    attempt = "(url) => fetch(url, {mode: 'no-cors'}).then(() => 'sent', () => 'stopped')"
    for kind in ("file", "viewer"):
        page.goto(address(study, kind))
        assert page.evaluate(attempt, lab.fake.url()) == "stopped"
    page.close()
