import shutil
from contextlib import ExitStack

import pytest

from agent_memory.server import create_app
from tests.server.helpers import QUIET_BROWSER, TOKEN, Running

_FEW_PROCESSES = (
    "--renderer-process-limit=1",
    "--in-process-gpu",
    "--disable-software-rasterizer",
    "--enable-features=NetworkServiceInProcess2",
)
_WATCH_FOCUS = """{
    let last;
    addEventListener("focusin", ({ target }) => (last = target));
    setInterval(() => {
        if (!last || last.checkVisibility({ visibilityProperty: true })) return;
        const lost = last;
        last = null;
        throw new Error(`The focus was lost with ${lost.outerHTML.slice(0, 200)}`);
    }, 25);
}"""


@pytest.fixture(scope="session")
def stopping():
    """A server takes a moment to stop, which the next test need not wait for."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(open_memory, stopping):
    """Serve a memory, or an app."""
    started = []

    def serve_(memory=None, *, app=None, port=0, token=TOKEN, **options):
        started.append(Running(app or create_app(memory, token, **options), port))
        return started[-1]

    yield serve_
    for running in started:
        running.stop(wait=False)
        stopping.callback(running.stop)


@pytest.fixture
def api(serve, memory):
    return serve(memory)


@pytest.fixture(scope="module")
def window():
    """A browser's window. Its tests share nothing through it, since each has its own tabs and its own origin.

    It is for one module only: while Playwright runs, its event loop keeps async tests from starting theirs.
    """
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH (on Debian: apt-get install chromium)")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=[*QUIET_BROWSER, *_FEW_PROCESSES]) as browser,
    ):
        size = {"width": 1360, "height": 860}
        context = browser.new_context(locale="en-US", timezone_id="UTC", viewport=size, reduced_motion="reduce")
        context.new_page()  # It keeps the window and its renderer running between tests.
        yield context


@pytest.fixture
def page(window):
    """A tab that fails its test on a script error, lost focus, a blocked resource, or a token in a URL or Referer."""
    opened, faults, requests = window.pages, [], []
    tab = window.new_page()
    tab.add_init_script(_WATCH_FOCUS)
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("console", lambda line: faults.append(line.text) if "Content Security Policy" in line.text else None)
    tab.on("request", lambda request: requests.append((request.url, request.headers.get("referer", ""))))
    yield tab
    for each in window.pages:
        if each not in opened:
            each.close()
    assert not faults
    assert all(url.removeprefix("blob:").startswith("http://127.0.0.1:") for url, _ in requests)
    assert not any(token in url.partition("#")[0] + referer for url, referer in requests for token in (TOKEN, "=user."))
