"""The report in headless Chromium, with no network."""

import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pyarrow.parquet as pq
import pytest

import analogon
from analogon.tasks.retrieval import Retrieval


@pytest.fixture(scope="module")
def launch(program):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield partial(playwright.chromium.launch, executable_path=program("chromium"))


@pytest.fixture(scope="module")
def browser(launch):
    return launch()


@pytest.fixture
def page(browser, request, tmp_path):
    """A copy of the page, away from its folder. It must ask for nothing, and complain of nothing."""
    alone = tmp_path / "report.html"
    run = request.getfixturevalue("studied" if "studied" in request.fixturenames else "awkward")
    alone.write_bytes((run.folder / "report.html").read_bytes())
    page, events = browser.new_page(offline=True), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: events.append(str(what)))
    page.on("request", lambda request: events.append(request.url))
    page.goto(alone.as_uri())
    yield page
    page.close()
    assert set(events) == {alone.as_uri()}


def choose(page, name, text):
    options = page.locator(f"select[name={name}] option")
    value = options.filter(has_text=text).first.get_attribute("value")
    page.select_option(f"select[name={name}]", value)


def cards(page):
    while page.is_visible("#more"):
        page.click("#more")
    return page.eval_on_selector_all(
        "article",
        "cards => cards.map(card => [...card.querySelectorAll('h3:first-child, dd')].map(e => e.textContent))",
    )


def state(page):
    """What the controls say, and what is shown."""
    return page.evaluate("""() => ({
      filters: Object.fromEntries([...document.querySelector('.filters').elements].map(e => [e.name, e.value])),
      tab: document.querySelector('[aria-pressed=true]').textContent,
      panel: document.querySelector('[data-panel]:not([hidden])').dataset.panel,
      cards: [...document.querySelectorAll('article')].map(card => card.textContent),
    })""")


def narrow_down(page, awkward):
    page.click("button[data-tab=both]")
    choose(page, "system", "narrow · 3cosadd")
    choose(page, "relation", awkward.markup)
    choose(page, "answer", "all wrong")
    page.fill("[name=search]", "W1.")
    page.click("#more")
    found = state(page)
    assert (found["filters"]["candidates"], found["panel"], len(found["cards"])) == ("both", "both", 15)
    assert all(card.startswith(f"{awkward.markup}narrow · 3cosadd") for card in found["cards"])
    return found


def stored(run, **labels):
    cell = next(cell for cell in run.results.cells if labels.items() <= cell.labels.items())
    return pq.read_table(cell.folder / "analogies.parquet").to_pylist()


def test_filters_find_just_the_stored_answers(page, awkward):
    choose(page, "system", "narrow · 3cosadd")
    choose(page, "candidates", "both")
    choose(page, "relation", awkward.markup)
    choose(page, "answer", "wrong: distractor of d")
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
    choose(page, "results", "Generation")
    choose(page, "answer", "wrong: other")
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
    page.click("#summary a:text-is('neither')")
    assert best() == tops["neither"]
    links = page.eval_on_selector_all("#summary a", "links => links.map(link => link.href)")
    assert len(set(links)) == len(links) == 3
    assert re.search(r"4 of \d+ cells did not finish", page.inner_text(".holes"))


def test_every_plot_draws_and_a_phone_needs_no_sideways_scroll(page, awkward):
    widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
    assert len(widths) + page.locator(".heat").count() == len(list(awkward.folder.glob("figures/*.svg")))
    assert min(widths) > 100
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_reload_and_a_shared_link_keep_every_choice(page, awkward, browser):
    chosen = narrow_down(page, awkward)
    page.reload()
    assert state(page) == chosen
    other = browser.new_page(offline=True)
    other.goto(page.url)
    assert state(other) == chosen
    assert abs(other.locator("#examples").bounding_box()["y"]) < 100
    other.close()


def test_back_undoes_one_choice_at_a_time(page):
    steps = [state(page)]
    for step in (
        lambda: page.click("#summary a:text-is('both')"),
        lambda: choose(page, "system", "narrow · nearest-c"),
        lambda: page.type("[name=search]", "w2.3"),
    ):
        step()
        steps.append(state(page))
    assert len(set(map(str, steps))) == 4
    for earlier in reversed(steps[:-1]):
        page.go_back()
        assert state(page) == earlier


@pytest.mark.parametrize("is_cached", [False, True])
def test_back_from_another_page_shows_the_cards_that_the_filters_name(launch, browser, awkward, is_cached):
    # Chromium keeps a page in its back/forward cache only if it came over HTTP.
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=awkward.folder)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        own = launch(ignore_default_args=["--disable-back-forward-cache"]) if is_cached else browser
        page = own.new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/report.html")
        chosen = narrow_down(page, awkward)
        page.evaluate("window.wasKept = true")
        page.click("figure:visible a:text-is('SVG')")
        page.wait_for_url("**/*.svg")
        page.go_back(wait_until="commit")
        page.wait_for_selector("article")
        assert state(page) == chosen
        assert page.evaluate("window.wasKept === true") == is_cached
        page.close()
        server.shutdown()


def test_search_finds_texts_and_answers_and_no_choice_is_dropped(page, awkward):
    choose(page, "system", "narrow · 3cosadd")
    choose(page, "answer", "all wrong")
    page.fill("[name=search]", "W2.3 ing")
    rows = stored(awkward, encoder="narrow", solver="3cosadd", candidates="neither")
    shown = (*"abcd", "top1", "top2", "top3")
    wanted = [r for r in rows if r["landed"] != "d" and any("w2.3 ing" in r[name] for name in shown)]
    assert wanted
    assert sorted(card[1:5] for card in cards(page)) == sorted(
        [row[term] for term in "abcd"] for row in wanted
    )

    choose(page, "relation", "past")
    before = state(page)["filters"]
    page.fill("[name=search]", "nowhere")
    assert state(page)["filters"] == before | {"search": "nowhere"}
    assert (cards(page), page.inner_text("#sample")[:10]) == ([], "None found")
    choose(page, "system", "narrow · 3cosmul (did not finish)")
    assert page.inner_text("#sample").startswith("narrow · 3cosmul did not finish on “neither”")


def test_a_cell_of_the_heat_map_leads_to_its_failures(page, awkward):
    page.fill("[name=search]", "an earlier search")
    heat = page.locator("[data-panel=neither] .heat")
    column = heat.locator("thead th").all_text_contents().index("__proto__") - 1
    cell = heat.locator("tr", has_text="narrow 3cosadd").locator("a").nth(column)
    score = float(cell.inner_text())
    cell.click()
    rows = stored(awkward, encoder="narrow", solver="3cosadd", candidates="neither")
    wrong = [[r[t] for t in "abcd"] for r in rows if r["relation"] == "__proto__" and r["landed"] != "d"]
    assert [card[1:5] for card in cards(page)] == wrong
    assert score == pytest.approx(1 - len(wrong) / 56, abs=0.005)
    assert pq.read_table(awkward.folder / page.get_attribute("#sample a", "href")).to_pylist() == rows


def test_the_keyboard_reaches_everything_and_its_focus_stays_in_view(page, awkward):
    is_seen = """() => {
      const box = document.activeElement.getClientRects()[0];
      const height = box.height > innerHeight / 2 ? Math.min(box.bottom, innerHeight) - 3 : box.top + 3;
      return document.activeElement.contains(document.elementFromPoint(box.left + box.width / 2, height));
    }"""
    page.set_viewport_size({"width": 1000, "height": 300})
    page.focus("#more")
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement === document.querySelectorAll('article')[5]")
    stops = 0
    while not page.evaluate("document.activeElement.closest('nav') !== null"):
        page.keyboard.press("Shift+Tab")
        assert page.evaluate(is_seen), page.evaluate("document.activeElement.outerHTML")[:200]
        stops += 1
    assert 20 < stops < 60

    page.focus(".heat a")
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    row, column = (page.locator(".heat").first.locator(each) for each in ("tbody .model", "thead span"))
    filters = state(page)["filters"]
    assert filters["system"].startswith(row.nth(1).text_content())
    assert filters["relation"].startswith(column.nth(1).text_content())
    gap = pq.read_table(awkward.folder / "comparisons.parquet").to_pylist()[0]
    assert f"{gap['high']:+.3f}, p " in page.locator(".test").first.inner_text()


def test_a_phone_keeps_headings_and_names_beside_the_scores(page):
    page.set_viewport_size({"width": 390, "height": 700})
    labels = "cells => cells.map(cell => getComputedStyle(cell, '::before').content)"
    found = page.eval_on_selector_all(".summary tr:nth-child(2) td:not(.task)", labels)[:8]
    assert [text.strip('"').split(",")[0] for text in found] == [
        "Best system",
        "Score",
        "Wrong pair",
        "No model",
        "Best baseline",
        "Blind ceiling",
        "Ceiling",
        "Is its lead real?",
    ]
    page.wait_for_selector(".sideways:visible")
    for scroller in page.locator(".scroll:visible").all():
        moved = scroller.evaluate("own => (own.scrollLeft = 9999, own.scrollLeft > 1)")
        assert scroller.locator("xpath=preceding-sibling::*[1]").is_visible() == moved
        assert not moved or scroller.locator("tbody .fixed").first.bounding_box()["x"] >= 0
    assert page.locator("[data-panel=neither] .leaderboard th:not(:visible)").count() == 0
    chosen = page.locator("select[name=system]")
    height = chosen.bounding_box()["height"]
    chosen.evaluate(
        "list => { list.selectedOptions[0].text = 'sentence-transformers/all-mpnet-base-v2 · adaptive' }"
    )
    assert chosen.bounding_box()["height"] > 1.4 * height
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_controls_stand_beside_the_scores_of_every_task(page, studied):
    for task, score in (("retrieval", "top1"), ("generation", "match"), ("choice", "accuracy")):
        rows = pq.read_table(
            studied.folder / f"{task}.parquet", filters=[("level", "=", "overall")]
        ).to_pylist()
        table = page.locator(f"[id^={task}] .leaderboard")
        at = table.locator("th").all_text_contents().index("Wrong pair")
        shown = [row.locator("td").all_text_contents() for row in table.locator("tbody tr").all()]
        assert sorted((cells[1][:5], cells[at]) for cells in shown) == sorted(
            (f"{row[score]:.3f}", f"{row['wrong_pair']:.3f}") for row in rows
        )
    sentences = page.locator(".needed").all_inner_texts()
    assert len(sentences) == 3 and all("of another relation it scores" in each for each in sentences)
    page.set_viewport_size({"width": 390, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_layers_share_a_board_and_are_tested_against_the_ngrams(page, studied):
    assert page.locator("section[id^=retrieval]").count() == 1
    assert "layer chosen on test, which flatters its score" in page.inner_text("#summary")
    gaps = pq.read_table(
        studied.folder / "comparisons.parquet", filters=[("against", "=", "no model")]
    ).to_pylist()
    gaps = [gap for gap in gaps if gap["kind"] == "retrieval"]
    assert sorted(gap["system"] for gap in gaps) == [f"bert · layer {n} · 3cosadd" for n in (0, 1)]
    for gap in gaps:
        name = gap["system"].replace(" · ", " ")
        marked = "does not beat the n-grams" in page.locator(".leaderboard tr", has_text=name).inner_text()
        assert marked == (not gap["real"] or gap["value"] <= 0)
        assert (
            analogon.compare(name, "ngrams", run=studied.folder, dataset="pairs")["p"][0].as_py() == gap["p"]
        )
    choose(page, "system", "layer 1")
    page.reload()
    assert state(page)["cards"][0].count("bert · layer 1 · 3cosadd") == 1


def test_a_reply_with_no_answer_is_not_shown_as_wrong_and_prompts_have_their_range(page, studied):
    rows = stored(studied, generator="moody", prompt="chat")
    choose(page, "results", "Generation")
    choose(page, "system", "moody · chat")
    wrong = [row for row in rows if not (row["match"] or row["refused"] or row["truncated"])]
    for answer, wanted in (
        ("no answer: refused", [row for row in rows if row["refused"]]),
        ("no answer: cut off", [row for row in rows if row["truncated"]]),
        ("all wrong", wrong),
    ):
        choose(page, "answer", answer)
        assert wanted
        assert sorted(card[1:4] for card in cards(page)) == sorted([row[t] for t in "abc"] for row in wanted)
    (row,) = pq.read_table(studied.folder / "prompts-overall.parquet").to_pylist()
    assert page.locator(".prompts td").all_inner_texts() == [
        "moody",
        *(f"{row[name]:.3f}" for name in ("chat", "paper", "range")),
    ]
