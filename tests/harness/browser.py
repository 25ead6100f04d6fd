"""Fixtures for tests in Chromium."""

import asyncio
import os
import shutil

import pytest

PLAYWRIGHT_LOOP = pytest.StashKey[asyncio.AbstractEventLoop]()
TIMEOUT_MS = 60_000
# The headless shell draws no window round a page, so it opens one in a third of the time.
CHROMIUMS = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
# A graphics processor would be emulated, and a whole Chromium loads its address bar's pages for every window.
WITHOUT_EXTRAS = ["--disable-gpu", "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup"]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Playwright leaves its loop marked as running in this thread. Confine that to the tests that use it."""
    if "browser" not in getattr(item, "fixturenames", ()):
        return (yield)
    asyncio._set_running_loop(item.config.stash.get(PLAYWRIGHT_LOOP, None))
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"
    try:
        return (yield)
    finally:
        del os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"]
        asyncio._set_running_loop(None)


@pytest.fixture(scope="session")
def browser(pytestconfig):
    from playwright.sync_api import expect, sync_playwright  # Slow to import, and most runs never need it.

    chromium = next(filter(None, map(shutil.which, CHROMIUMS)), None)
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        # With none on PATH, Playwright looks for its own and says how to install it.
        browser = playwright.chromium.launch(executable_path=chromium, args=WITHOUT_EXTRAS)
        loop = pytestconfig.stash[PLAYWRIGHT_LOOP] = asyncio.get_running_loop()
        yield browser
        asyncio._set_running_loop(loop)
        browser.close()
    asyncio._set_running_loop(None)


@pytest.fixture
def new_page(browser):
    """Opens pages that share no cookies; takes the options of Playwright's `new_context`.

    Console errors, uncaught exceptions and CSP violations collect in `page.problems` and fail the test.
    A test that provokes one on purpose clears that list.
    """
    pages = []

    def open_page(**options):
        context = browser.new_context(**{"viewport": {"width": 1280, "height": 860}, "locale": "en-US"} | options)
        context.set_default_timeout(TIMEOUT_MS)
        page = context.new_page()
        page.problems = []

        def note_error(message):
            if message.type == "error":
                page.problems.append(f"{message.text} ({message.location['url']})")

        context.on("console", note_error)
        context.on("weberror", lambda failure: page.problems.append(str(failure.error)))
        pages.append(page)
        return page

    yield open_page
    problems = [problem for page in pages for problem in page.problems]
    for page in pages:
        page.context.close()
    assert not problems, "the browser reported:\n" + "\n".join(problems)


@pytest.fixture
def page(new_page):
    return new_page()


def login(page, site, user="admin", password=None, then="/chat"):
    """Sign in through the real form and arrive at the path `then`."""
    page.goto(f"{site.url}/login?next={then}")
    page.fill("input[name=username]", user)
    page.fill("input[name=password]", password or site.admin_password)
    with page.expect_navigation():
        page.press("input[name=password]", "Enter")
    assert not page.url.startswith(f"{site.url}/login"), f"{user} could not sign in"


@pytest.fixture(name="login")
def login_fixture():
    return login
