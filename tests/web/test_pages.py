"""In a real browser. Set RETRI3D_CHROMIUM if it is not on the path."""

import io
import os
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from made import write_balls
from served import serving

CHROMIUM = os.environ.get("RETRI3D_CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
]
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@pytest.fixture
def page(browser, library):
    """No page may ask another host for anything, open a socket, run into an error, or show an alert."""
    with (
        serving(library.directory) as address,
        browser.new_context(base_url=address, viewport={"width": 1280, "height": 420}) as context,
    ):
        page, faults = context.new_page(), []
        page.on(
            "request", lambda request: request.url.startswith((address, "blob:", "data:")) or faults.append(request.url)
        )
        for event in ("websocket", "pageerror"):
            page.on(event, lambda fault: faults.append(fault))
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else faults.append(dialog.message))
        page.goto("/")
        yield page
        assert faults == []


def wait_for_middle(page, channel):
    for _ in range(60):
        pixels = np.asarray(Image.open(io.BytesIO(page.locator(".screen").screenshot())).convert("RGB"), float)
        middle = pixels[len(pixels) // 2, pixels.shape[1] // 2]
        if middle[channel] > 2 * np.delete(middle, channel).max() + 20:
            return
        page.wait_for_timeout(250)
    pytest.fail(f"the middle of the view is {middle}")


def test_a_search_by_keyboard_leads_to_the_thing_in_3d(page):
    expect(page.locator(".card")).to_have_count(3)
    page.keyboard.press("/")
    page.keyboard.type("blue\n")
    expect(page.locator(".hit:not(.weak)")).to_have_count(1)
    expect(page.locator(".apart .hit")).to_have_count(2)
    assert page.url.endswith("/?q=blue")
    page.reload()
    page.locator(".hit a").first.press("Enter")
    expect(page.frame_locator("iframe").locator("canvas").first).to_be_visible()
    wait_for_middle(page, 2)

    with page.expect_response("**/frame"):
        page.get_by_label("Draw on the server").check()
    wait_for_middle(page, 2)
    with page.expect_response("**/frame"):
        page.locator(".orbit").press("ArrowLeft")
    with page.expect_download(timeout=60_000) as download:
        page.get_by_role("button", name="Cut it out").click()
    assert download.value.path().read_bytes().startswith(b"ply")


def test_an_upload_shows_its_progress_and_is_found(page, tmp_path):
    page.get_by_role("button", name="Add scenes").click()
    page.locator("#upload").set_input_files(write_balls(tmp_path / "new.ply", ("purple", 0, 0)))
    expect(page.locator(".job")).to_contain_text("1 added")
    expect(page.locator(".card")).to_have_count(4)
    Image.new("RGB", (32, 32), "magenta").save(tmp_path / "photo.png")
    page.locator("#photo").set_input_files(tmp_path / "photo.png")
    expect(page.locator(".hit .name").first).to_have_text("new")


def test_names_tags_and_queries_stay_text(page, hostile, library):
    script = "<script>alert(2)</script>"
    page.get_by_role("searchbox").fill(script)
    page.keyboard.press("Enter")
    expect(page.locator(".term")).to_contain_text(script)
    page.get_by_text(hostile[:-4]).click()
    expect(page.locator("h1")).to_have_text(hostile)
    page.get_by_label("Tags").fill(script)
    page.keyboard.press("Enter")
    page.locator(".tag").click()
    expect(page.locator(".card .name")).to_have_text([hostile[:-4]])
    assert page.locator("main script, img[src=x]").count() == 0
    page.get_by_text(hostile[:-4]).click()
    page.get_by_role("button", name="Remove from the library").click()
    expect(page.locator(".card")).to_have_count(2)


def test_errors_say_what_to_do_and_a_phone_needs_no_sideways_scrolling(page):
    page.set_viewport_size({"width": 340, "height": 700})
    for address, text in (
        ("/?name=zzz", "Clear filters"),
        ("/scenes/abc", "no such scene"),
        ("/?q=red&not=green", "good hit"),
    ):
        page.goto(address)
        expect(page.locator("main")).to_contain_text(text)
        assert page.locator("html").evaluate("root => root.scrollWidth") == 340
