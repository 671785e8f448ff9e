"""Chromium, for use inside a `Network` that has no way out."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.service.harness import need

PATIENCE = 60_000
"""Milliseconds. Wait for a job with `server.finish`, since the first may have to compile."""

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    path = need("chromium")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, server, **settings):
    """A page on which a script's error, a breach of the policy or a foreign request fails."""
    faults = []
    context = browser.new_context(**{"viewport": {"width": 1360, "height": 900}} | settings)
    context.set_default_timeout(PATIENCE)
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(str(error)))

    def on_console(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    def on_request(request):
        own = request.url.startswith((f"{server.url}/", f"blob:{server.url}/", "data:"))
        if not own or server.token in request.url.partition("#")[0]:
            faults.append(request.url)

    page.on("console", on_console)
    page.on("request", on_request)
    try:
        yield page
    finally:
        context.close()
    assert not faults
