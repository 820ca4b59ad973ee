import os
import sqlite3
from contextlib import closing

import pytest

from tests.alert_broker.live import live
from tests.alert_broker.scenes import Scene, alert_of, make_site, ns, threat, track
from vedette.alert_broker.core import Broker
from vedette.alert_broker.local import Send
from vedette.bench.waiting import until
from vedette.errors import InputError
from vedette.messages.alerts import AlertChange, AlertView, Learned, Request
from vedette.messages.mesh import Pulse
from vedette.messages.picture import track_name
from vedette.messages.threat import Threats
from vedette.record.store import DAY_NS, FILE_NAME, Batch, Record
from vedette.runtime import clock
from vedette.site.alerts import Retention

STANDING, OVER, BIRD = track(2), track(2, 1), track(2, 2)


@pytest.fixture
def record(tmp_path):
    """Of three acknowledged warnings: one stands, one is over, and one was explained."""
    scene, kept = Scene(make_site("a")), []
    for kind in (AlertChange, AlertView, Learned):
        scene.runner.tap(kind, lambda _ns, _node, message: kept.append(message))
    for track_id, until_s in ((STANDING, 100), (OVER, 6), (BIRD, 6)):
        scene.fly(2, until_s, track_id)
    scene.say(6, explained=[(track_name(BIRD), "A bird.")])
    for track_id in (STANDING, OVER, BIRD):
        scene.ask(5, "a", "ack", alert_of(track_id))
    scene.run(99)
    with closing(Record(tmp_path / FILE_NAME, write=True)) as record:
        record.use_settings(0, scene.site)
        record.write(kept, [])
        yield record


def restarted(record, at_s):
    broker = Broker(make_site("a"), "a", ns(at_s))
    return broker, list(broker.on_message(ns(at_s), record.restore(ns(at_s))))


def listed(broker, at_s):
    views = broker.on_message(ns(at_s), Request(verb="list"))[-1].alerts
    return {view.alert_id: view.status for view in views if not view.fault}


@pytest.mark.parametrize("at_s", [110, 86_400])
def test_a_restart_carries_on_with_no_new_row_or_notice(record, at_s):
    broker, said = restarted(record, at_s)
    assert listed(broker, at_s) == {alert_of(STANDING): "acknowledged"}
    assert {type(message) for message in said} == {AlertView}


def test_a_restart_hours_later_sends_only_what_was_never_delivered(record):
    [notice] = [e for e in record.entries_of([alert_of(OVER)]) if e.kind == "notice"]
    missed = notice.model_copy(update={"key": "missed", "alert_id": "A-T1-0-0"})
    record.write([Learned(entries=[missed])], [])
    assert alert_of(OVER) not in {entry.alert_id for entry in record.restore(ns(30_000)).entries}
    assert [m.notice for m in restarted(record, 30_000)[1] if isinstance(m, Send)] == [missed]


def test_restored_alerts_wait_for_the_tracker_to_start(record):
    broker, _ = restarted(record, 110)
    for at_s in range(111, 200):
        broker.on_timer(ns(at_s))
    assert alert_of(STANDING) in listed(broker, 200)
    for at_s in range(200, 220):
        for service in ("estimator", "threat-assessor"):
            broker.on_message(ns(at_s), Pulse(service=service))
        broker.on_timer(ns(at_s))
    assert listed(broker, 220) == {}


def test_an_old_acknowledgement_does_not_cover_a_track_that_turns_after_a_restart(record):
    broker, _ = restarted(record, 110)
    broker.on_message(ns(200), Threats(time_ns=ns(200), threats=[threat(ns(200), BIRD)]))
    assert listed(broker, 200)[alert_of(BIRD)] == "open"


def test_a_restored_alert_says_that_it_is_stale_and_takes_in_no_later_drone(record):
    broker, _ = restarted(record, 600)
    [view] = broker.on_message(ns(600), Request(verb="list"))[-1].alerts
    assert view.unseen == "its track is not in view"
    broker.on_message(ns(601), Threats(time_ns=ns(601), threats=[threat(ns(601), track(601))]))
    assert listed(broker, 601)[alert_of(track(601))] == "open"


def test_age_takes_observations_first_and_never_an_open_alert(record):
    record.write(
        [], [Batch("tracks", day * DAY_NS, day * DAY_NS, [bytes([day])]) for day in (1, 9)]
    )
    retention = Retention(days=5, alert_days=20)
    assert record.trim(10 * DAY_NS, retention) == 0
    assert list(record.parts("tracks", (0, 99 * DAY_NS), 1)) == [b"\x09"]
    assert alert_of(OVER) in {change.alert_id for change in record.changes()}
    record.trim(30 * DAY_NS, retention)
    for rows in (record.changes(), record.entries()):
        assert {row.alert_id for row in rows} == {alert_of(STANDING), alert_of(BIRD)}


def test_a_leap_of_the_clock_ages_nothing(record):
    record.write([], [Batch("tracks", ns(50), ns(50), [b"kept"])])
    changes, retention, leap_ns = record.changes(), Retention(days=5, alert_days=20), 7000 * DAY_NS
    record.note_running(ns(100))
    for days, kept in ((0, [b"kept"]), (4.9, [b"kept"]), (5.1, [])):
        record.note_running(leap_ns)
        record.trim(leap_ns + round(days * DAY_NS), retention)
        assert list(record.parts("tracks", (0, DAY_NS), 1)) == kept
        assert record.changes() == changes
    assert alert_of(OVER) in {entry.alert_id for entry in record.restore(leap_ns).entries}
    assert alert_of(OVER) not in {e.alert_id for e in record.restore(leap_ns + DAY_NS).entries}
    record.trim(leap_ns + 21 * DAY_NS, retention)
    assert alert_of(OVER) not in {change.alert_id for change in record.changes()}


async def test_a_running_node_keeps_its_record_when_its_clock_leaps_years_ahead(
    tmp_path, monkeypatch
):
    step, true_ns = [0], clock.now_ns
    monkeypatch.setattr(clock, "now_ns", lambda: true_ns() + step[0])
    async with live(make_site("a", outputs=[]), tmp_path) as node:
        alert_id, broker = node.warn(), node.shell.services["alert-broker"]
        node.say(Threats(time_ns=clock.now_ns(), threats=(), lost=(alert_id[2:],)))
        node.shell.feed("alert-broker", Request(verb="clear", alert_id=alert_id))
        first = broker.core
        node.shell.renew(node.shell.place)
        step[0] = 7000 * DAY_NS
        await until(lambda: broker.core is not first and node.shell.ready.is_set())
    with closing(Record(node.shell.place.data_dir / FILE_NAME, write=False)) as record:
        assert [change.level for change in record.changes_of([alert_id])] == ["warning", "cleared"]


def test_size_takes_the_oldest_observations_and_gives_the_room_back(record, tmp_path):
    changes = record.changes()
    parts = [os.urandom(10_000) for _ in range(500)]
    record.write([], [Batch("observations", k, k, [part]) for k, part in enumerate(parts)])
    gone = record.trim(1000, Retention(max_mb=1))
    assert 400 <= gone < 450
    assert list(record.parts("observations", (0, 1000), 1)) == parts[gone:]
    assert record.changes() == changes
    record.close()
    assert (tmp_path / FILE_NAME).stat().st_size <= 1e6


async def test_another_version_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "data" / "a" / FILE_NAME
    path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    with pytest.raises(InputError, match="its format is 99"):
        async with live(make_site("a", outputs=[]), tmp_path):
            pass
    assert path.read_bytes() == before


async def test_a_ruined_record_is_a_fault_and_alerts_carry_on(tmp_path):
    path = tmp_path / "data" / "a" / FILE_NAME
    path.parent.mkdir(parents=True)
    path.write_bytes(b"not a database" * 100)
    async with live(make_site("a", outputs=[]), tmp_path) as node:
        node.warn()
        assert node.counts["notices"] == 2  # the fault, and the warning
        path.rename(path.with_suffix(".ruined"))
        await until(path.exists)
    with closing(Record(path, write=False)) as record:
        fault, warning = record.changes()[:2]
    assert fault.reason == "Node a has stopped recording: file is not a database."
    assert warning.level == "warning"
