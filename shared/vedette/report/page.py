"""Writes the page. It lists only so much of anything, so it stays small however long the run."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

import jinja2

from vedette.messages.alerts import AlertChange
from vedette.messages.base import SECOND_NS
from vedette.report.drawing import draw_heights, draw_plan, draw_tracks
from vedette.site.model import Site
from vedette.tables.paths import Paths
from vedette.tables.table import Tally

MAX_NODES = 12
MAX_CHANGES = 400  # for each node
MAX_REJECTIONS = 200
_URGENT = ("warning", "response")
_FIRST_UNIX_NS = 10**8 * SECOND_NS  # smaller times count from a recording's own start


def templates(*folders: Path) -> jinja2.Environment:
    """The report's templates, after those in `folders`. Every value is escaped."""
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def write_report(
    path: Path | str,
    site: Site,
    tracks: Paths,
    alerts: Sequence[AlertChange],
    *,
    span_ns: tuple[int, int],
    tally: Tally,
    heading: str = "vedette replay",
    counts: Mapping[str, int] | None = None,
    settings: Mapping[str, object] | None = None,
) -> None:
    """`span_ns` is the run's first and last time, and `tally` the observation table's.

    `counts` are the services' events and drops, by name. `settings` are shown as given, such as
    {"Fusion": "relay", "Delay a hop": "25 ms"}. The same arguments give the same bytes.
    """
    times_ns = [*span_ns, *(change.time_ns for change in alerts)]
    if len(tracks.time_ns):
        times_ns += [int(tracks.time_ns.min()), int(tracks.time_ns.max())]
    start_ns, end_ns = min(times_ns), max(times_ns)
    dated = start_ns >= _FIRST_UNIX_NS
    # Drawings count from a whole second, so that their times are those of the tables.
    zero_ns = start_ns // SECOND_NS * SECOND_NS
    duration_s = max((end_ns - zero_ns) / SECOND_NS, 1)

    def clock(at_s: float, decimals: int = 1) -> str:
        time_s = round(zero_ns // SECOND_NS + at_s, decimals)
        if not dated:
            return f"{time_s:,.{decimals}f} s"
        text = datetime.fromtimestamp(time_s, UTC).strftime("%H:%M:%S.%f")
        return text[: 9 + decimals].rstrip(".")

    changes: dict[str, list[AlertChange]] = {node_id: [] for node_id in tracks.nodes}
    for change in sorted(alerts, key=lambda change: change.time_ns):
        changes.setdefault(change.node_id, []).append(change)
    node_ids = list(changes)[:MAX_NODES]
    drawn = draw_tracks(tracks, node_ids, zero_ns)
    nodes = [{"id": i, "tracks": drawn[i], **_alerts_of_node(changes[i])} for i in node_ids]
    script = Path(__file__).with_name("report.js").read_text(encoding="utf-8")
    environment = templates()
    environment.filters["clock"] = clock
    environment.filters["at"] = lambda time_ns: round((time_ns - zero_ns) / SECOND_NS, 3)
    environment.filters["grouped"] = "{:,}".format
    page = environment.get_template("report.html.j2").render(
        heading=heading,
        site=site,
        nodes=nodes,
        node_count=len(changes),
        plan=draw_plan(site, tracks.position_m),
        heights=draw_heights(tracks.position_m[:, 2], zero_ns // SECOND_NS, duration_s, dated),
        date=f"{datetime.fromtimestamp(zero_ns // SECOND_NS, UTC):%Y-%m-%d}" if dated else "",
        zero_s=zero_ns // SECOND_NS,
        duration_s=duration_s,
        length=_length((end_ns - start_ns) / SECOND_NS),
        tally=tally,
        source=Path(tally.source).name,
        rejections=tally.rejections[:MAX_REJECTIONS],
        counts=sorted((name, count) for name, count in (counts or {}).items() if count),
        settings=settings or {},
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    Path(path).write_text(page, encoding="utf-8", errors="replace")


def _alerts_of_node(changes: list[AlertChange]) -> dict[str, object]:
    """If there are too many changes to list, those of alerts that never warned go first."""
    urgent = [change for change in changes if change.level in _URGENT]
    warned = {change.alert_id for change in urgent}
    merged = {change.alert_id for change in changes if change.level == "superseded"}
    # Alert by alert, so that one which is listed is listed to its end.
    ids = sorted(
        dict.fromkeys(change.alert_id for change in changes), key=lambda i: i not in warned
    )
    rank = {alert_id: position for position, alert_id in enumerate(ids)}
    kept = sorted(range(len(changes)), key=lambda index: rank[changes[index].alert_id])
    return {
        "changes": [changes[index] for index in sorted(kept[:MAX_CHANGES])],
        "change_count": len(changes),
        "alert_count": len({change.alert_id for change in changes} - merged),
        "warning_count": len(warned - merged) or len(urgent[:1]),
        "first_warning": urgent[0] if urgent else None,
    }


def _length(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {second} s" if minutes else f"{second} s"
