"""Real Chromium, against real nodes in their own processes."""

import re
import signal
import zipfile
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests import needs
from vedette.bench.console_rig import chromium, make_site, running, straight, wait_for
from vedette.console.users import User, Users, hash_password, users_path
from vedette.site.console import ConsoleSettings

MARKUP = '</p><img src=x onerror="alert(1)">&amp;'
expect.set_options(timeout=120_000)
# How many pixels of the map's moving layer are drawn on.
INKED = """() => {
  const canvas = document.querySelector("#sky");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return new Uint32Array(data.buffer).filter(Boolean).length;
}"""
LISTEN = "notes = 0; Object.assign(OscillatorNode.prototype, {start: () => notes++, stop() {}})"


@pytest.fixture(scope="module")
def browser():
    needs.program("chromium")
    with chromium() as launched:
        yield launched


@contextmanager
def opened(browser, url):
    """It must raise no error, run no markup, and ask nothing of any other address."""
    page, faults = browser.new_page(viewport={"width": 1024, "height": 640}), []
    page.set_default_timeout(120_000)
    own = re.compile(f"(blob:)?(http|ws){re.escape(url[4:])}")
    page.on("pageerror", faults.append)
    page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
    for event in ("request", "websocket"):
        page.on(event, lambda sent: own.match(sent.url) or faults.append(sent.url))
    page.add_init_script(LISTEN)
    page.goto(url)
    yield page
    assert page.locator("img[src=x]").count() == 0
    assert not faults
    page.close()


def test_a_warning_is_answered_at_one_node_seen_at_another_and_outlasts_a_failure(
    browser, tmp_path
):
    with (
        running(make_site(["north", "south"], MARKUP, MARKUP), tmp_path) as rig,
        opened(browser, rig.url("north")) as north,
        opened(browser, rig.url("south")) as south,
    ):
        expect(south.locator("#headline-title")).to_have_text("All clear")
        expect(south.locator("#site-name")).to_have_text(MARKUP)
        assert south.evaluate(INKED) == 0

        rig.flights = [straight((200, 200))]
        for page in (north, south):
            expect(page.locator("#headline-title")).to_contain_text(f"rone inside {MARKUP}")
        expect(south.locator("#point")).to_have_text("NE")
        wait_for(lambda: south.evaluate(INKED) and south.evaluate("notes"))

        north.get_by_role("button", name="Who is on duty?").click()
        north.keyboard.type("Gatehouse\n")
        expect(north.locator("#user")).to_have_text("Gatehouse")
        north.keyboard.press("a")
        expect(south.locator(".card.chosen")).to_contain_text("Acknowledged by Gatehouse")
        expect(south.locator("#answer")).to_be_hidden()

        # The mesh is split, and a note is made on one side of it.
        rig.processes["south"].send_signal(signal.SIGSTOP)
        expect(south.locator("#headline-title")).to_have_text("No live data")
        north.keyboard.press("2")
        expect(north.locator("#nodes")).to_contain_text("Cannot be reached")
        north.keyboard.press("n")
        north.keyboard.type(f"{MARKUP}\n")
        expect(north.locator(".remarks")).to_contain_text(MARKUP)
        rig.processes["south"].send_signal(signal.SIGCONT)
        expect(south.locator(".remarks")).to_contain_text(MARKUP)

        # A node is killed, and its page is used meanwhile.
        rig.processes["south"].kill()
        expect(south.locator("#veil")).to_contain_text("NOT LIVE SINCE")
        south.get_by_role("button", name="Hostile").click()
        south.get_by_role("button", name="Mark hostile").click()
        expect(south.locator("#unsent")).to_contain_text("1 action kept here")
        rig.start("south")
        expect(south.locator("#veil")).to_be_hidden()
        expect(south.locator("#unsent")).to_be_hidden()
        expect(north.locator("#headline-title")).to_contain_text("Hostile drone inside")

        north.keyboard.press("3")
        north.get_by_role("searchbox").fill("gatehouse")
        north.locator("#incidents .head", has_text="Marked hostile").click()
        expect(north.locator("#story")).to_contain_text(MARKUP)
        north.get_by_role("slider").press("Home")
        wait_for(lambda: north.evaluate(INKED) == 0)
        north.locator("#story button", has_text="Acknowledged").click()
        wait_for(lambda: north.evaluate(INKED))
        with north.expect_download() as download:
            north.get_by_role("button", name="Download evidence").click()
        actions = zipfile.ZipFile(download.value.path()).read("actions.csv").decode()
        assert 'ack,"Gatehouse (no login, at north)"' in actions and ",hostile," in actions


def test_a_viewer_logs_in_and_is_offered_no_action(browser, tmp_path):
    wall = User(name="Wall", role="viewer", hash=hash_password("correct horse"))
    Users(users=[wall]).save(users_path(tmp_path))
    site = make_site(["north"]).model_copy(update={"console": ConsoleSettings(login=True)})
    with running(site, tmp_path) as rig, opened(browser, rig.url("north")) as page:
        rig.flights = [straight((200, 200))]
        page.locator("#login").get_by_label("Name").fill("wall")
        for password in ("a wrong guess", "correct horse"):
            page.get_by_label("Password").fill(password)
            page.keyboard.press("Enter")
            expect(page.get_by_label("Password")).to_have_value("")
        expect(page.locator(".card.chosen")).to_contain_text("inside yard")
        expect(page.locator("[data-verb]:visible")).to_have_count(0)
