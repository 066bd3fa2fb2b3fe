"""Reads the page in a real browser, and presses its buttons."""

import json
import shutil
import sys
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from playwright.sync_api import Browser, Page, expect, sync_playwright

TAG = '<img src=x onerror="alert(1)">'
URL = f"http://127.0.0.1:{sys.argv[1]}"
KEYS = json.loads(Path(sys.argv[2]).read_text())


def signed_in(browser: Browser, scripts: bool = True) -> Page:
    return browser.new_page(
        http_credentials={"username": "", "password": KEYS["accessKey"]},
        java_script_enabled=scripts,
    )


def text_stays_text_and_nothing_is_fetched_from_elsewhere(browser: Browser) -> None:
    page = browser.new_page()
    fetched: list[str] = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(URL)
    assert set(fetched) == {f"{URL}/", f"{URL}/page.js"}, fetched
    expect(page.locator(".card", has_text="GITHUB_TOKEN")).to_contain_text("May affect Nightly")
    expect(page.locator("#silences")).to_contain_text("Open until")
    assert page.locator("svg.diagram title").filter(has_text=TAG).count() == 1

    page.locator("#routines").get_by_role("link", name="Nightly").click()
    expect(page.locator("pre")).to_have_text("<b>no room</b>")
    expect(page.locator("#affects")).to_contain_text(TAG)
    assert page.locator(".chart i").count() == 2
    assert page.locator("img, b").count() == 0


def it_fits_a_phone_and_a_tap_gives_the_exact_time(browser: Browser) -> None:
    page = browser.new_page(viewport={"width": 360, "height": 720}, has_touch=True, is_mobile=True)
    for query in ("?subject=github", "?subject=nightly", ""):
        page.goto(URL + query)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, query
    time = page.locator("header time").first
    time.tap()
    assert "UTC" in time.evaluate("time => getComputedStyle(time, '::after').content")
    paper = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(paper)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(paper) != light


def search_filter_and_paging_work_with_scripts_and_without(browser: Browser) -> None:
    for scripts in (True, False):
        page = browser.new_page(java_script_enabled=scripts)
        page.goto(URL)
        page.get_by_role("link", name="All 62").click()
        page.get_by_role("link", name="Next").click()
        expect(page.get_by_role("rowheader")).to_have_count(12)
        page.get_by_role("searchbox").fill("JOB-5")
        if not scripts:
            page.keyboard.press("Enter")
        expect(page.get_by_role("rowheader")).to_have_count(11)
        page.get_by_label("Status").select_option("broken")
        page.get_by_role("searchbox").press("Enter")
        expect(page.locator("main")).to_contain_text("Nothing matches")


def buttons_need_the_key_and_work_with_scripts_and_without(browser: Browser) -> None:
    stranger = browser.new_page(http_credentials={"username": "", "password": KEYS["readKey"]})
    stranger.goto(f"{URL}/?subject=github")
    stranger.get_by_role("button", name="Silence").click()
    expect(stranger.locator("#notice")).to_contain_text("this key can only read")
    for scripts in (True, False):
        page = signed_in(browser, scripts)
        page.goto(f"{URL}/?subject=github")
        page.get_by_label("For how long").select_option("1d")
        page.get_by_role("button", name="Silence").click()
        expect(page.locator("header")).to_contain_text("Silenced until")
        expect(page.locator("#changes")).to_contain_text("the access key, through the page")
        page.get_by_role("button", name="End silence").click()
        expect(page.locator("header")).not_to_contain_text("Silenced until")
        checked = page.locator("dd time").first
        before = str(checked.get_attribute("datetime"))
        page.wait_for_timeout(1100)
        page.get_by_role("button", name="Check now").click()
        expect(checked).not_to_have_attribute("datetime", before)


def it_keeps_current_and_keeps_the_readers_place(browser: Browser) -> None:
    page = browser.new_page(viewport={"width": 900, "height": 400})
    page.clock.install()
    page.goto(f"{URL}/?subject=nightly")
    page.locator("details.run summary").click()
    page.get_by_label("For how long").select_option("7d")
    history = page.locator("#history h2")
    history.evaluate("heading => heading.scrollIntoView()")
    top = "heading => Math.round(heading.getBoundingClientRect().top)"
    before = history.evaluate(top)

    urllib.request.urlopen(f"{URL}/ping/{KEYS['pingKey']}/nightly")
    urllib.request.urlopen(f"{URL}/api/v1/subjects/nightly")
    page.clock.run_for(15_000)
    expect(page.locator("header .mark")).to_contain_text("healthy")
    assert abs(history.evaluate(top) - before) <= 1, (before, history.evaluate(top))
    expect(page.locator("pre")).to_be_hidden()
    expect(page.get_by_label("For how long")).to_have_value("7d")

    page.context.set_offline(True)
    page.clock.run_for(15_000)
    expect(page.locator("#notice")).to_contain_text("out of date")


class OtherSite(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        form = f'<form method=post action="{URL}/act"><button name=do value=check>Win</button>'
        self.wfile.write(form.encode())


def another_sites_form_is_refused(browser: Browser) -> None:
    other = HTTPServer(("127.0.0.1", 0), OtherSite)
    threading.Thread(target=other.serve_forever, daemon=True).start()
    page = signed_in(browser)
    page.goto(f"http://127.0.0.1:{other.server_port}")
    page.get_by_role("button").click()
    expect(page.locator("body")).to_contain_text("another site may not")


if __name__ == "__main__":
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for check in (
            text_stays_text_and_nothing_is_fetched_from_elsewhere,
            it_fits_a_phone_and_a_tap_gives_the_exact_time,
            search_filter_and_paging_work_with_scripts_and_without,
            buttons_need_the_key_and_work_with_scripts_and_without,
            it_keeps_current_and_keeps_the_readers_place,
            another_sites_form_is_refused,
        ):
            check(chromium)
            print("ok:", check.__name__.replace("_", " "))
