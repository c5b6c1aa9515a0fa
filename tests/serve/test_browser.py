"""The two pages, and the guide's example, in Chromium."""

import functools
import http.server
import shutil
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

MARKUP = "<img src=x onerror=alert(1)>"
EXAMPLES = Path(__file__).parents[2] / "examples"

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")


@pytest.fixture
def site():
    """The address of another site, which has the examples."""
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=EXAMPLES)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_person_clicks_and_sees_it_learnt_and_only_an_allowed_site_may_call(serve, site, photos):
    rows = [f"{MARKUP} {path.stem},{path.name},<b>{path.stem}</b>" for path in photos.iterdir()]
    (photos / "items.csv").write_text("\n".join(["id,picture,title", *rows]))
    options = ["--catalogue", photos / "items.csv", "--agent=beta-ts", "--allow-origin", site]
    _, address = serve(photos.with_name("shop"), *options)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, requests, errors = browser.new_page(viewport={"width": 360, "height": 740}), [], []
        expect.set_options(timeout=30_000)
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))

        page.goto(f"{address}/try")
        liked = page.locator(".choice span").first.inner_text()
        page.locator(".choice").first.click()
        expect(page.locator("#score")).to_contain_text("from you: 1. Clicks: 1.")
        expect(page.locator(".card h3").first).to_have_text(liked)

        page.get_by_role("link", name="Dashboard").click()
        expect(page.locator("#impressions")).to_have_text("4")
        expect(page.locator("#reward")).to_have_text("1")
        expect(page.locator("#chart rect")).to_have_count(1)
        expect(page.locator(".card").first).to_contain_text(MARKUP)
        expect(page.locator(".fields").first).to_contain_text("title: <b>")
        expect(page.locator("img")).to_have_count(5)
        expect(page.locator("img").last).to_have_js_property("naturalWidth", 24)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert all(url.startswith(address) for url in requests)
        assert not errors

        page.goto(f"{site}/shop.html?port={address.rpartition(':')[2]}")
        expect(page.locator("img").first).to_have_js_property("naturalWidth", 24)
        page.locator("img").first.click()
        expect(page.locator("#said")).to_contain_text("counted")
        page.goto(
            f"{site.replace('127.0.0.1', 'localhost')}/shop.html?port={address.rpartition(':')[2]}"
        )
        expect(page.locator("#said")).to_contain_text("did not answer")
        page.goto(address)
        expect(page.locator("#waiting")).to_contain_text("rewards: 3")  # None of the last site.
