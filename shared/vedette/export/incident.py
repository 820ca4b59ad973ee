"""Chooses a span of the record, and reads what happened in it."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vedette.errors import InputError
from vedette.export.observed import read_observed
from vedette.messages.alerts import AlertChange, Fact
from vedette.messages.base import SECOND_NS
from vedette.messages.picture import track_name
from vedette.record.history import MAX_HOURS, MAX_SPAN_NS, History
from vedette.record.store import TRACK_ROW, Record
from vedette.record.words import iso_time
from vedette.site.model import Site
from vedette.tables.observations import Recording
from vedette.tables.paths import Paths


@dataclass(frozen=True)
class Incident:
    site: Site  # the settings in force
    node_id: str
    alert_ids: list[str]  # the chosen alert, then those it superseded; empty for a span of time
    span_ns: tuple[int, int]
    changes: list[AlertChange]
    entries: list[Fact]
    tracks: Paths
    recording: Recording  # in the site's frame and clock
    caveats: list[str]


def read_incident(
    path: Path, node_id: str, alert_id: str | None, from_ns: int | None, until_ns: int | None
) -> Incident:
    """An alert's incident, or a span of time; given neither, the latest incident."""
    try:
        with closing(History(path)) as record:
            kept_ns = record.span_ns()
            if kept_ns is None:
                raise InputError(f"{path}: nothing has been recorded yet")
            if from_ns is None and until_ns is None:
                return _of_alert(record, path, node_id, alert_id)
            return _of_span(record, path, node_id, from_ns, until_ns, kept_ns)
    except sqlite3.Error as error:
        raise InputError(f"{path}: the record cannot be read: {error}") from error


def _of_alert(record: History, path: Path, node_id: str, alert_id: str | None) -> Incident:
    alert_id = alert_id or record.latest_alert_id()
    if alert_id is None:
        raise InputError(f"{path}: it holds no alert; choose a span with --from and --until")
    if (episode := record.episode(alert_id)) is None:
        raise InputError(f"{path}: it holds no alert {alert_id!r}")
    alert_ids, changes, span_ns, caveats = episode
    return _read(record, node_id, alert_ids, span_ns, changes[0].time_ns, caveats)


def _of_span(
    record: Record,
    path: Path,
    node_id: str,
    from_ns: int | None,
    until_ns: int | None,
    kept_ns: tuple[int, int],
) -> Incident:
    first_ns = kept_ns[0] if from_ns is None else max(from_ns, kept_ns[0])
    last_ns = kept_ns[1] if until_ns is None else min(until_ns, kept_ns[1])
    if first_ns > last_ns:
        held = " to ".join(map(iso_time, kept_ns))
        raise InputError(f"{path}: nothing was recorded then; it runs from {held}")
    if last_ns - first_ns > MAX_SPAN_NS:
        raise InputError(f"an export covers at most {MAX_HOURS} hours; narrow --from and --until")
    return _read(record, node_id, [], (first_ns, last_ns), first_ns, [])


def _read(
    record: Record,
    node_id: str,
    alert_ids: list[str],
    span_ns: tuple[int, int],
    anchor_ns: int,
    caveats: list[str],
) -> Incident:
    # Observations mean something only with the site that they were made under.
    settings = record.settings_at(anchor_ns)
    if node_id not in settings.site.neighbours:
        raise InputError(f"this record was made under a site that has no node {node_id!r}")
    if settings.span_ns[1] < span_ns[1]:
        changed = iso_time(settings.span_ns[1] + SECOND_NS // 1000)
        caveats.append(f"The settings changed, so this ends early; --from {changed} has the rest.")
    span_ns = max(span_ns[0], settings.span_ns[0]), min(span_ns[1], settings.span_ns[1])
    recording = read_observed(record, settings, span_ns)
    if not len(recording.rows):
        caveats.append("The record has no observations of this time, so there is none to replay.")
    rows = np.frombuffer(b"".join(record.parts("tracks", span_ns, settings.id)), TRACK_ROW)
    rows = rows[(rows["time_ns"] >= span_ns[0]) & (rows["time_ns"] <= span_ns[1])]
    ids, name = np.unique(rows["track_id"], return_inverse=True)
    state = rows["state"].astype(float)
    tracks = Paths(
        time_ns=rows["time_ns"],
        name=name,
        names=list(map(track_name, ids.tolist())),
        position_m=state[:, :3],
        node=np.zeros(len(rows), np.int64),
        nodes=[node_id],
        sigma_m=rows["sigma_m"].astype(float),
        velocity_mps=state[:, 3:],
    )
    # What was done about the chosen alert belongs here whenever it was done.
    entries = {entry.key: entry for entry in record.entries(span_ns) + record.entries_of(alert_ids)}
    outside = [c for c in record.changes_of(alert_ids) if not span_ns[0] <= c.time_ns <= span_ns[1]]
    return Incident(
        site=settings.site,
        node_id=node_id,
        alert_ids=alert_ids,
        span_ns=span_ns,
        changes=sorted(record.changes(span_ns) + outside, key=lambda change: change.time_ns),
        entries=sorted(entries.values(), key=lambda entry: entry.time_ns),
        tracks=tracks,
        recording=recording,
        caveats=caveats,
    )
