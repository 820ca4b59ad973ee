import numpy as np
import pytest
from playwright.sync_api import expect

from tests.tables.sites import small_site
from vedette.messages.alerts import AlertChange
from vedette.report.page import write_report
from vedette.tables.paths import STEP_NS, Paths, TrackLog
from vedette.tables.table import Rejection, Tally

MARKUP = '</script><img src=x onerror="f()">&'
SQUARE = [(-100, -100), (100, -100), (100, 100), (-100, 100)]
HOLE = [(-60, 20), (-20, 20), (-20, 60), (-60, 60)]
SITE = small_site([{"name": MARKUP, "polygon_m": SQUARE, "holes_m": [HOLE]}], MARKUP)


def tracks(steps, names=1, start_ns=0):
    """Both nodes see a climb to the north-east; b puts it 50 m farther north."""
    step, node = np.repeat(np.arange(steps), 2), np.tile([0, 1], steps)
    position_m = np.column_stack([step % 900, step % 900 + 50 * node, step % 900 / 10 + 20])
    name, called = step * names // steps, [f"T{n}" for n in range(names)]
    ones = np.ones(position_m.shape)
    return Paths(
        start_ns + step * STEP_NS, name, called, position_m, node, ["a", "b"], ones[:, 0], ones
    )


def change(at_s, level, alert_id="A", track_id="T0"):
    texts = {"node_id": "a", "zone": MARKUP, "reason": MARKUP}
    return AlertChange(
        time_ns=int(at_s * 1e9), alert_id=alert_id, track_id=track_id, level=level, **texts
    )


@pytest.fixture
def show(new_page, tmp_path):
    page, faults, path = new_page(), [], tmp_path / "report.html"
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda sent: sent.url == path.as_uri() or faults.append(sent.url))

    def show(paths, alerts=(), site=SITE, span_ns=(0, 30 * 10**9), **more):
        write_report(path, site, paths, alerts, span_ns=span_ns, **{"tally": Tally()} | more)
        page.goto(path.as_uri())
        return page

    yield show
    assert faults == []


def test_it_opens_at_the_first_warning_and_follows_the_slider_and_the_node(show):
    page = show(tracks(200), [change(1, "advisory"), change(5, "warning"), change(15, "cleared")])
    now = page.locator("#now")
    expect(page.locator("#clock")).to_have_text("5.0 s")
    expect(now).to_have_text("warningT050 m east, 50 m north, 25 m up")
    page.locator("#time").fill("16")
    expect(now).to_have_text("T0160 m east, 160 m north, 36 m up")
    page.locator(".alerts:visible button").first.click()
    expect(now).to_contain_text("advisoryT010 m east")
    page.select_option("#node", "b")
    expect(now).to_have_text("T010 m east, 60 m north, 21 m up")
    expect(page.locator(".alerts:visible")).to_have_text("b raised no alert.")
    page.locator("#time").fill("29.5")
    page.click("#play")
    expect(page.locator("#clock")).to_have_text("30.0 s")
    expect(now).to_have_text("Nothing tracked.")


def test_the_plan_has_north_up_holes_open_and_a_true_scale(show):
    page = show(tracks(200))
    filled = "([x, y]) => document.querySelector('path.zone').isPointInFill(new DOMPoint(x, y))"
    assert [page.evaluate(filled, at) for at in ([-40, -40], [-40, 40])] == [False, True]
    for _ in range(2):
        a, b = (page.locator(f".node[data-id={n}] rect").bounding_box() for n in "ab")
        metres = float(page.inner_text("#scale").removesuffix(" m"))
        bar = page.locator("#scale").bounding_box()
        assert (b["x"] - a["x"]) / 300 == pytest.approx(bar["width"] / metres, rel=0.02)
        page.click("#zoom-in")
    assert page.locator("#heads circle").first.bounding_box()["y"] < a["y"]


def test_names_and_rejected_cells_stay_text(show):
    tally = Tally(MARKUP, 9, 1, 0, {"unknown sensor": 1}, (Rejection(4, MARKUP),), (MARKUP,))
    alerts = [change(0, "warning", MARKUP, "")]
    page = show(tracks(20), alerts, tally=tally, counts={MARKUP: 3}, settings={"Fusion": MARKUP})
    assert page.locator("img").count() == 0
    for selector in ("h1", ".zone-name", ".reason", "#now", "#input details", "#run"):
        expect(page.locator(selector)).to_contain_text(MARKUP)
    expect(page.locator("#input")).to_contain_text("9 rows read, 1 rejected")


def test_an_empty_run_still_makes_a_page(show):
    page = show(TrackLog(["a", "b"]).paths(), site=small_site(), span_ns=(0, 0))
    expect(page.locator("#now")).to_have_text("Nothing tracked.")


def test_a_long_night_stays_small_and_keeps_its_late_warning(show, tmp_path):
    start_s = 1_800_000_000
    alerts = [change(start_s + 5 * n, "advisory", f"A{n}", "") for n in range(5000)]
    alerts.append(change(start_s + 28_000, "warning", "late"))
    ring = [(900 * np.cos(a), 900 * np.sin(a)) for a in np.linspace(0, 6.28, 15_000)]
    site = small_site([{"polygon_m": ring}] * 4)
    page = show(tracks(288_000, 5000, start_s * 10**9), alerts, site, (start_s * 10**9,) * 2)
    assert (tmp_path / "report.html").stat().st_size < 2_000_000
    expect(page.locator("#clock")).to_have_text("15:46:40.0 UTC")
    expect(page.locator("header")).to_contain_text("from 2027-01-15 08:00:00 UTC")
    expect(page.locator("main")).to_contain_text("400 of 5,001 changes")
