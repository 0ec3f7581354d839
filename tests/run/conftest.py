import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=chromium, args=offline)


@pytest.fixture
def visit(browser):
    """Opens a file. Any error of its script, or breach of its policy, fails the test."""
    errors, context = [], browser.new_context(viewport={"width": 1200, "height": 900})
    context.set_default_timeout(20_000)

    def opened(path):
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.on("dialog", errors.append)
        page.on("console", lambda said: "Security Policy" in said.text and errors.append(said.text))
        page.goto(path.absolute().as_uri())
        return page

    yield opened
    context.close()
    assert not errors
