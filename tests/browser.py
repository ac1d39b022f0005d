"""Opens a report in Chromium."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright


def require_program(name):
    path = shutil.which(name)
    if not path and os.environ.get("CI"):
        pytest.fail(f"{name} is not installed")
    return path or pytest.skip(f"{name} is not installed")


@contextmanager
def open_report(path, width):
    """Yield the page. A console message, script error, dialog or request for another file fails."""
    url, errors = path.as_uri(), []
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(
            executable_path=require_program("chromium"), args=flags
        )
        page = browser.new_page(viewport={"width": width, "height": 800})
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda error: errors.append(error))
        page.on("request", lambda request: request.url == url or errors.append(request.url))
        page.goto(url)
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert errors == []


def expand_details(page):
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")


def assert_links_resolve(page, directory):
    links = "[...document.links].map(a => decodeURIComponent(a.getAttribute('href')))"
    for link in page.evaluate(links):
        assert page.locator(link).count() if link[0] == "#" else (directory / link).exists(), link
