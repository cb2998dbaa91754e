"""Explain pages, and headless Chromium to read them in."""

import json
import os
import re
import shutil
from contextlib import contextmanager

import pytest
from harness import save, vitric
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which(os.environ.get("CHROMIUM") or "chromium") or shutil.which("chromium-browser")
WINDOW = {"width": 1366, "height": 650}

needs_chromium = pytest.mark.skipif(
    not CHROMIUM and "CHROMIUM" not in os.environ, reason="Chromium is not on the PATH, and CHROMIUM does not name it"
)


def explained(model, folder, *flags):
    """The page's path."""
    vitric("explain", save(model, folder), "-o", folder / "page.html", *flags)
    return folder / "page.html"


def data_of(page):
    return json.loads(re.search('id="data">(.*?)</script>', page.read_text())[1])[0]["data"]


def opened(page, fragment=""):
    return visiting(page.as_uri() + fragment)


@contextmanager
def visiting(address):
    """A tab that shows the page. Any error of its script fails the test."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        tab, errors = browser.new_page(viewport=WINDOW), []
        tab.on("pageerror", errors.append)
        tab.goto(address)
        yield tab
        browser.close()
    assert errors == []


def texts(tab, selector):
    return tab.locator(selector).all_text_contents()


def rows(tab, table):
    """Each cell's first line."""
    script = "rows => rows.map((row) => Array.from(row.cells, (it) => it.innerText.split('\\n')[0]))"
    return tab.locator(f"#{table} tbody tr").evaluate_all(script)
