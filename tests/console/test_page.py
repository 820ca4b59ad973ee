"""Real Chromium, against real nodes in their own processes."""

import json
import os
import re
import shutil
import signal
import zipfile
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from vedette.bench.console_rig import make_site, running, straight
from vedette.bench.waiting import fetch, wait_for
from vedette.console.users import User, Users, hash_password, users_path
from vedette.site.load import dump_site

MARKUP = '</p><img src=x onerror="alert(1)">&amp;'
pytestmark = pytest.mark.usefixtures("compiled")
# The tests move the page's clock by hand. Or on a busy machine it would, rightly, show "No live
# data" or go back to a warning, between any two keys.
HOLD_THE_CLOCK = "clock_ms = 0; performance.now = () => clock_ms"
# How many pixels of the map's moving layer are drawn on.
INKED = """() => {
  const canvas = document.querySelector("#sky");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return new Uint32Array(data.buffer).filter(Boolean).length;
}"""
LISTEN = "notes = 0; Object.assign(OscillatorNode.prototype, {start: () => notes++, stop() {}})"
FIRST_OF_GONE_AND_SEEN = """async () => {
  const [{ live }, { byUrgency }] = await Promise.all(
    ["live", "words"].map((name) => import(`./page/${name}.js`)));
  const alert = [...live.alerts.values()].find(({ fault }) => !fault);
  const gone = { ...alert, alert_id: "gone", opened_s: 0, unseen: "its track is not in view" };
  return [gone, { ...alert, alert_id: "seen", unseen: "" }].sort(byUrgency)[0].alert_id;
}"""
NOTES_OF_A_WARNING_WHILE_MUTED = """async () => {
  const { sound, toggleSound } = await import("./page/sound.js");
  toggleSound();
  const before = notes;
  sound([{ alert_id: "new", level: "warning", status: "open" }], false);
  return notes - before;
}"""


def patient_site(*given, **console):
    """If a stall breaks the track, its alert goes on."""
    site = make_site(*given)
    alerts = site.alerts.model_copy(update={"refind_s": 120})
    console = site.console.model_copy(update=console)
    return site.model_copy(update={"alerts": alerts, "console": console})


def let_pass(page, seconds):
    page.evaluate(f"clock_ms += {1000 * seconds}")


def wait_for_record(rig, verb):
    """A page hears of an action before the disk has it, and searches only when it is told to."""
    wait_for(lambda: f'"verb":"{verb}"' in fetch(rig.url("north") + "api/v1/incidents"))


@contextmanager
def opened(new_page, url):
    """It must raise no error, run no markup, and ask nothing of any other address."""
    page, faults = new_page(viewport={"width": 1024, "height": 640}), []
    own = re.compile(f"(blob:)?(http|ws){re.escape(url[4:])}")
    page.on("pageerror", faults.append)
    page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
    for event in ("request", "websocket"):
        page.on(event, lambda sent: own.match(sent.url) or faults.append(sent.url))
    for script in (LISTEN, HOLD_THE_CLOCK):
        page.add_init_script(script)
    page.goto(url)
    yield page
    assert page.locator("img[src=x]").count() == 0
    assert not faults
    page.close()


def test_a_warning_is_answered_at_one_node_seen_at_another_and_outlasts_a_failure(
    new_page, tmp_path
):
    with (
        running(patient_site(["north", "south"], MARKUP, MARKUP), tmp_path) as rig,
        opened(new_page, rig.url("north")) as north,
        opened(new_page, rig.url("south")) as south,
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
        spoken = re.compile(
            r"(warning|response), \w+\. .*rone inside .*\. Inside the zone\. .*north-east"
        )
        expect(north.get_by_role("alert")).to_have_text(spoken)
        north.locator("#headline").get_by_role(
            "button", name=re.compile(r"^Acknowledge \w\d+$")
        ).press("Enter")
        expect(north.get_by_role("alert")).to_contain_text("Acknowledged by Gatehouse")
        expect(north.get_by_role("region", name="Most urgent")).to_be_focused()
        expect(south.locator(".card.chosen")).to_contain_text("Acknowledged by Gatehouse")
        expect(south.locator("#answer")).to_be_hidden()

        # The mesh is split, and a note is made on one side of it.
        rig.processes["south"].send_signal(signal.SIGSTOP)
        os.waitpid(rig.processes["south"].pid, os.WUNTRACED)
        let_pass(south, 3)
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
        rig.processes["south"].wait()
        let_pass(south, 3)
        expect(south.locator("#veil")).to_contain_text("NOT LIVE SINCE")
        south.get_by_role("button", name="Hostile").click()
        south.get_by_role("button", name="Mark hostile").click()
        expect(south.locator("#unsent")).to_contain_text("1 action kept here")
        rig.start("south")
        expect(south.locator("#veil")).to_be_hidden()
        expect(south.locator("#unsent")).to_be_hidden()
        expect(north.locator("#headline-title")).to_contain_text("Hostile drone inside")

        wait_for_record(rig, "hostile")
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


def test_the_page_leads_back_to_a_warning_and_never_shows_another_sites_calm(new_page, tmp_path):
    point = {"type": "MultiPoint", "coordinates": [[4, 52]]}
    line = {"type": "LineString", "coordinates": [[4, 52], [4.001, 52]]}
    shapes = point, None, {"type": "GeometryCollection", "geometries": [point, line]}
    features = [{"type": "Feature", "geometry": shape} for shape in shapes]
    (tmp_path / "m.json").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    site = patient_site(["north"], map_file="m.json")
    with running(site, tmp_path) as rig, opened(new_page, rig.url("north")) as page:
        rig.flights = [straight((200, 200))]
        expect(page.locator("#headline-title")).to_contain_text("inside yard")
        expect(page.locator(".leaflet-overlay-pane canvas")).to_be_attached()
        assert page.locator("#map img").count() == 0 and not page.inner_text("#credit")
        assert page.evaluate(FIRST_OF_GONE_AND_SEEN) == "seen"
        wait_for(lambda: page.evaluate("notes"))
        assert page.evaluate(NOTES_OF_A_WARNING_WHILE_MUTED) == 2

        # Somebody leaves the guide open over Health, and walks away from the warning.
        for key in "2?":
            page.keyboard.press(key)
        expect(page.locator("#guide")).to_be_visible()
        let_pass(page, 16)
        expect(page.locator("#guide")).to_be_hidden()
        expect(page.locator("#alerts")).to_be_visible()

        page.keyboard.press("a")
        expect(page.locator("#headline-level")).to_contain_text("Acknowledged")
        expect(page.locator("#answer")).to_be_hidden()
        wait_for_record(rig, "ack")
        page.keyboard.press("3")
        page.locator("#incidents .head").first.click()
        page.locator("#incident").get_by_role("button", name="Friendly").click()
        expect(page.get_by_role("dialog", name="Mark friendly")).to_contain_text(
            "The alert closes at every node"
        )
        page.get_by_role("button", name="Mark friendly").click()
        page.locator("#incident").get_by_role("button", name="Unmark").click()
        expect(page.locator("#story")).to_contain_text("Mark taken back")
        page.get_by_role("button", name="All incidents").click()
        expect(page.locator("#incidents")).to_contain_text("Mark taken back")

        # Another site, with no zones and no sensors, takes the port.
        rig.processes["north"].kill()
        rig.processes["north"].wait()
        let_pass(page, 3)
        expect(page.locator("#headline-detail")).to_contain_text("Keep watch by other means")
        page.keyboard.press("1")
        page.keyboard.type("nFor the first site\n")
        origin = site.origin.model_copy(update={"lat_deg": 10})
        nodes = (site.nodes[0].model_copy(update={"sensors": ()}),)
        other = {"name": "Other", "origin": origin, "zones": (), "nodes": nodes}
        rig.site_path.write_text(dump_site(site.model_copy(update=other)))
        shutil.rmtree(tmp_path / "data")
        rig.start("north")
        expect(page.locator("#headline-detail")).to_contain_text("serves another site, Other")
        expect(page.locator("#site-name")).to_have_text("Site")
        expect(page.locator("#unsent")).to_contain_text("1 action kept here")
        page.reload()
        expect(page.locator("#headline-title")).to_have_text("This site has no sensors")


def test_a_viewer_logs_in_and_is_offered_no_action(new_page, tmp_path):
    wall = User(name="Wall", role="viewer", hash=hash_password("correct horse"))
    Users(users=[wall]).save(users_path(tmp_path))
    site = patient_site(["north"], login=True)
    with running(site, tmp_path) as rig, opened(new_page, rig.url("north")) as page:
        rig.flights = [straight((200, 200))]
        page.locator("#login").get_by_label("Name").fill("wall")
        for password in ("a wrong guess", "correct horse"):
            page.get_by_label("Password").fill(password)
            page.keyboard.press("Enter")
            expect(page.get_by_label("Password")).to_have_value("")
        expect(page.locator(".card.chosen")).to_contain_text("inside yard")
        expect(page.locator("[data-verb]:visible")).to_have_count(0)
