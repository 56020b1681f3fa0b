"""Drives pages in Chromium. Import the fixtures into a conftest: `from tests.browser import chromium, visit`."""

import shutil
import threading
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import pytest

SUB_PATH = "/some/sub-path"
DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 375, "height": 740}


class _Handler(SimpleHTTPRequestHandler):
    def translate_path(self, path):
        return super().translate_path(path.removeprefix(SUB_PATH)) if path.startswith(f"{SUB_PATH}/") else ""

    def log_message(self, *_):
        pass


@contextmanager
def _served(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{SUB_PATH}"
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def chromium():
    """One for each module, since Playwright allows a thread only one driver at a time."""
    if not (program := shutil.which("chromium")):
        pytest.skip("needs `chromium` on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def visit(chromium):
    """`visit(file)` opens a page from file://, or with `served=True` from a sub-path of a local server.

    The test fails on a console error, a dialog, or a request for anything outside `root`, by default the file's folder.
    Such a request is stopped before it is sent. Further keywords go to Playwright's `new_context`.
    """
    faults = []

    def open_page(file, *, served=False, root=None, suffix="", phone=False, dark=False, **options):
        root = (root or file.parent).resolve()
        base = (stack.enter_context(_served(root)) if served else root.as_uri()) + "/"
        context = chromium.new_context(
            viewport=PHONE if phone else DESKTOP, color_scheme="dark" if dark else "light", **options
        )
        stack.callback(context.close)
        context.set_default_timeout(60_000)

        def refuse(route):
            faults.append(f"outside request: {route.request.url}")
            route.abort()

        context.route(lambda url: not url.startswith((base, "data:", "blob:")), refuse)
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(f"console: {message.text}"))
        page.on("pageerror", lambda error: faults.append(f"script: {error}"))
        page.on("dialog", lambda dialog: (faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.goto(base + quote(file.resolve().relative_to(root).as_posix()) + suffix)
        return page

    open_page.faults = faults
    with ExitStack() as stack:
        yield open_page
    assert not faults


def overflow(page):
    """By how many pixels the page is wider than its window."""
    return page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")
