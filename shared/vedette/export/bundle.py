"""Writes an incident's folder."""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path

from vedette.errors import InputError
from vedette.export.account import write_account, write_actions, write_notices
from vedette.export.incident import Incident
from vedette.export.kml import write_kml
from vedette.export.replayable import VERSION, for_replay
from vedette.record.words import iso_time
from vedette.report.page import write_report
from vedette.site.load import dump_site
from vedette.tables.alerts import write_alerts
from vedette.tables.observations import write_observations
from vedette.tables.paths import write_tracks
from vedette.tables.table import Tally

SUMS = "SHA256SUMS"
FILES = {
    "report.html": "What happened, who was told and what they did.",
    "picture.html": "The site and the tracks on a map, with playback.",
    "incident.kml": "Zones, sensors, tracks and alerts for a globe or a GIS.",
    "alerts.csv": "Each change of level at this node.",
    "actions.csv": "What people did, at any node.",
    "notices.csv": "Each notification, and when each output accepted it.",
    "tracks.csv": "What this node believed at the time, at the recorded rate.",
    "observations.csv": "This node's observations, and those that other nodes shared.",
    "site.yaml": "The site to replay those observations with.",
    "settings.yaml": "The settings in force, defaults included, without secrets.",
    "manifest.json": "The format's version, the node, the alert and the span.",
    SUMS: "The SHA-256 hash of every other file.",
}


def refuse_to_overwrite(out_dir: Path) -> None:
    """It might be other evidence, or the site's own folder."""
    for name in FILES:
        if (out_dir / name).exists():
            raise InputError(f"{out_dir / name}: this exists already; export to a new folder")


def write_bundle(out_dir: Path, incident: Incident) -> None:
    site, span_ns = incident.site, incident.span_ns
    out_dir.mkdir(parents=True, exist_ok=True)
    write_account(out_dir / "report.html", incident, FILES)
    write_report(
        out_dir / "picture.html",
        site,
        incident.tracks,
        incident.changes,
        heading="vedette export",
        span_ns=span_ns,
        tally=Tally(read=len(incident.recording.rows)),
        settings={"Recorded live by": incident.node_id, "Fusion": site.tracking.fusion},
    )
    write_kml(out_dir / "incident.kml", incident)
    write_alerts(out_dir / "alerts.csv", incident.changes)
    write_actions(out_dir / "actions.csv", incident)
    write_notices(out_dir / "notices.csv", incident)
    write_tracks(out_dir / "tracks.csv", incident.tracks, site.origin.frame)
    replay_site, recording = for_replay(site, incident.recording)
    write_observations(out_dir / "observations.csv", replay_site, recording)
    manifest = {
        "version": VERSION,
        "vedette": version("vedette"),
        "site": site.name,
        "node_id": incident.node_id,
        "alert_ids": incident.alert_ids,
        "from": iso_time(span_ns[0]),
        "until": iso_time(span_ns[1]),
        "caveats": incident.caveats,
    }
    for name, text in (
        ("site.yaml", dump_site(replay_site)),
        ("settings.yaml", dump_site(site)),
        ("manifest.json", json.dumps(manifest, indent=2) + "\n"),
    ):
        (out_dir / name).write_text(text, encoding="utf-8")
    sums = []
    for name in sorted(FILES.keys() - {SUMS}):
        with (out_dir / name).open("rb") as file:
            sums.append(f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {name}\n")
    (out_dir / SUMS).write_text("".join(sums), encoding="utf-8")
