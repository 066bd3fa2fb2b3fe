"""Drives a running `host serve` with a real Healthchecks client and a real browser."""

import json
import shutil
import sys
from pathlib import Path

from healthchecks_io import CheckNotFoundError, Client
from playwright.sync_api import sync_playwright

UUID = "31365bce-8da9-4729-8ff3-aaa71d56b712"
TAG = '<img src=x onerror="alert(1)">'


def ping(url: str, root: Path) -> None:
    record = root / "brain/org/routine-executions/nightly/last-run.json"
    client = Client(ping_key="ping-key", ping_url=f"{url}/ping/")

    client.start_ping(slug="nightly")
    assert json.loads(record.read_text())["running_since"]
    client.exit_code_ping(3, uuid=UUID, data="no room")
    assert json.loads(record.read_text())["last_run_error"] == "exit status 3"
    client.success_ping(slug="nightly")
    assert json.loads(record.read_text())["last_run_status"] == "ok"
    client.fail_ping(uuid=UUID)
    assert json.loads(record.read_text())["last_run_status"] == "failed"
    try:
        Client(ping_key="wrong", ping_url=f"{url}/ping/").success_ping(slug="nightly")
    except CheckNotFoundError:
        print("ok: a Healthchecks client reports through it")
    else:
        raise AssertionError("a wrong key was accepted")


def browse(url: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(http_credentials={"username": "", "password": "admin-key"})
        fetched: list[str] = []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(url)

        assert page.get_by_role("rowheader").filter(has_text=TAG).count() >= 1
        assert page.locator("svg.diagram title").filter(has_text=TAG).count() == 1
        assert page.locator("img, script").count() == 0
        assert set(fetched) == {f"{url}/"}, fetched
        assert page.locator("h2").first.inner_text() == "Problems"

        paper = "getComputedStyle(document.body).backgroundColor"
        light = page.evaluate(paper)
        page.emulate_media(color_scheme="dark")
        assert page.evaluate(paper) != light
        page.set_viewport_size({"width": 360, "height": 720})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        print("ok: the page shows a tag as text, in light and dark, and fits a phone")


if __name__ == "__main__":
    ping(sys.argv[1], Path(sys.argv[2]))
    browse(sys.argv[1])
