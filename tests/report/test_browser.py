"""The report in headless Chromium, with no network."""

import re

import pyarrow.parquet as pq
import pytest

from analogon.tasks.retrieval import Retrieval


@pytest.fixture(scope="module")
def browser(program):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def page(browser, awkward, tmp_path):
    """A copy of the page, away from its folder. It must ask for nothing, and complain of nothing."""
    alone = tmp_path / "report.html"
    alone.write_bytes((awkward.folder / "report.html").read_bytes())
    page, events = browser.new_page(offline=True), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: events.append(str(what)))
    page.on("request", lambda request: events.append(request.url))
    page.goto(alone.as_uri())
    yield page
    page.close()
    assert events == [alone.as_uri()]


def choose(page, name, text):
    options = page.locator(f"select[name={name}] option")
    value = options.filter(has_text=text).first.get_attribute("value")
    page.select_option(f"select[name={name}]", value)


def cards(page):
    while page.is_visible("#more"):
        page.click("#more")
    return page.eval_on_selector_all(
        "article", "cards => cards.map(card => [...card.querySelectorAll('h4, dd')].map(e => e.textContent))"
    )


def stored(run, **labels):
    cell = next(cell for cell in run.results.cells if labels.items() <= cell.labels.items())
    return pq.read_table(cell.folder / "analogies.parquet").to_pylist()


def test_filters_find_just_the_stored_answers(page, awkward):
    choose(page, "system", "narrow · 3cosadd")
    choose(page, "candidates", "both")
    choose(page, "relation", awkward.markup)
    choose(page, "outcome", "wrong: distractor of d")
    wanted = [
        row
        for row in stored(awkward, encoder="narrow", solver="3cosadd", candidates="both")
        if (row["relation"], row["landed"]) == (awkward.markup, "distractor of d")
    ]
    found = cards(page)
    assert wanted
    assert [card[:5] for card in found] == [[row[name] for name in ("relation", *"abcd")] for row in wanted]
    for card, row in zip(found, wanted, strict=True):
        assert card[-1].startswith(f"1. {row['top1']}distractor of d2. {row['top2']}")
    assert page.inner_text("#sample").startswith(f"{len(wanted)} found in all 224 analogies")


def test_each_generators_text_is_shown_as_text(page, awkward):
    choose(page, "board", "Generation")
    choose(page, "outcome", "wrong: other")
    wrong = [row for row in stored(awkward, generator="[sometimes]", seed=0) if not row["exact_match"]]
    assert sorted(card[3:] for card in cards(page)) == sorted(
        [row["c"], row["d"], f"{awkward.markup}other", f"{row['c']}c"] for row in wrong
    )
    assert page.is_hidden("select[name=candidates]")
    assert page.locator("img:not([src^='data:']), .model *").count() == 0
    assert awkward.encoder in page.inner_text("#summary")


def test_tabs_and_the_summary_switch_the_leaderboard(page, awkward):
    def best():
        return page.locator("[id^=retrieval] .leaderboard:visible .estimate b").first.inner_text()

    rows = [row for row in awkward.results.rows[Retrieval].to_pylist() if row["level"] == "overall"]
    tops = {
        name: f"{max(r['top1'] for r in rows if r['candidates'] == name and not r['saw_answer']):.3f}"
        for name in ("neither", "both")
    }
    assert best() == tops["neither"] != tops["both"]
    page.click("button[data-tab=both]")
    assert best() == tops["both"]
    page.click("#summary a[data-tab=neither]")
    assert best() == tops["neither"]
    assert re.search(r"4 of \d+ cells did not finish", page.inner_text(".holes"))


def test_every_plot_draws_and_a_phone_needs_no_sideways_scroll(page, awkward):
    widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
    assert len(widths) == len(list(awkward.folder.glob("figures/*.svg")))
    assert min(widths) > 100
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
