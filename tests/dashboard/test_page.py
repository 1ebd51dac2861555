"""The dashboard in a real browser."""

import shutil
from urllib.parse import urljoin

import httpx2
import pytest
from playwright.sync_api import expect, sync_playwright

from aqe.handlers import fleet, learning, memory
from tests.client import listening
from tests.files import write

MARKUP = '<img src=x onerror="document.title=1"> & "quotes" =SUM(A1)'


@pytest.fixture
def url(project):
    with listening(project, "dashboard") as address:
        yield address


@pytest.fixture
def page(url):
    chromium = next(filter(None, map(shutil.which, ("google-chrome", "chromium", "chromium-browser"))), None)
    if chromium is None:
        pytest.skip("no Chromium on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        requested, faults = [], []
        page.on("request", lambda request: requested.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        yield page
    assert faults == [] and all(address.startswith(urljoin(url, "/")) for address in requested)


def test_an_empty_page_fills_as_agents_learn(app, project, page, url):
    page.goto(url)
    expect(page.locator("#curve")).to_contain_text("aqe test generate")

    for task in range(40):
        step = {"state": {"contextFeatures": {"kind": MARKUP}}, "action": "ab"[task % 2]}
        learning.record.call(app, {"agent": MARKUP, **step, "outcome": {"success": task % 2 == 1}})
    learning.compare.call(app, {"a": "a", "b": "b"})
    write(project, {"shop.py": "x = 1\n"})
    fleet.run.call(app, {"type": "code-complexity"})
    page.get_by_role("button", name="Refresh").click()

    expect(page.locator("#curve .baseline")).to_have_count(1)
    expect(page.locator("#policy td.best")).to_have_text(f"+{1 - 0.9**20:.2f}")
    expect(page.locator("#policy th[scope=row]")).to_have_text(f"kind {MARKUP}")
    expect(page.locator("#experiments")).to_contain_text("b is better than a.")
    page.get_by_role("button", name="Tasks").click()
    expect(page.locator("#recent")).to_contain_text("code-complexity")
    assert page.locator("main img").count() == 0


def test_a_memory_is_found_inspected_and_forgotten(app, page, url):
    for text in (MARKUP, "Use retries for flaky network calls", "Do not use retries for flaky network calls"):
        memory.store_pattern.call(app, {"pattern": text})
    page.goto(url)
    page.get_by_role("button", name="Memories").click()
    page.locator("#found .row", has_text="<img").click()
    expect(page.locator("#detail pre")).to_have_text(MARKUP)

    page.get_by_role("searchbox").fill("retrying network requests")
    page.keyboard.press("Enter")
    expect(page.locator("#found .row")).to_have_count(2)
    page.locator("#found .row").first.click()
    for shown in ("Do not use retries", "similarity", "contradicts", "Origin"):
        expect(page.locator("#detail")).to_contain_text(shown)

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Forget").click()
    expect(page.locator("#found .row")).to_have_count(1)
    assert memory.list_patterns.call(app, {}).total == 2


def test_the_data_needs_the_token_and_only_the_pages_operations_exist(url):
    token = {"Authorization": f"Bearer {url.partition('#')[2]}"}

    def status(operation, headers, body=b"{}"):
        return httpx2.post(
            urljoin(url, f"/api/{operation}"), headers=headers, content=body, trust_env=False
        ).status_code

    assert (status("learn_status", token), status("learn_status", {}), status("task_run", token)) == (200, 401, 404)
    assert status("learn_status", {**token, "Host": "other.example"}) == 421
    assert [status("learn_status", token, body) for body in (b"[]", b"{", b" " * 300_000)] == [400, 400, 413]
