"""An incident in words: the page for a person, and the tables of what people did and heard."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from vedette.export.incident import Incident
from vedette.messages.alerts import RANK, Action, Delivery, Notice, Remark
from vedette.record.words import DONE, event_of, iso_time
from vedette.report.page import templates
from vedette.tables.writer import TableWriter, seconds_cell, text_cell

MAX_LINES = 1000


class Line(NamedTuple):
    time_ns: int
    alert_id: str
    label: str
    text: str


def _deliveries(incident: Incident) -> dict[str, dict[str, Delivery]]:
    """By notice, then output."""
    found: dict[str, dict[str, Delivery]] = defaultdict(dict)
    for entry in incident.entries:
        if isinstance(entry, Delivery):
            found[entry.notice_key][entry.output] = entry
    return found


def write_actions(path: Path, incident: Incident) -> None:
    header = ["time_s", "node_id", "alert_id", "action", "by", "note", "until_s"]
    with TableWriter(path, header) as writer:
        writer.write(
            [
                seconds_cell(a.time_ns),
                *map(text_cell, (a.node_id, a.alert_id, a.verb, a.by, a.note)),
                seconds_cell(a.until_ns) if isinstance(a, Action) and a.until_ns else "",
            ]
            for a in incident.entries
            if isinstance(a, Action | Remark)
        )


def write_notices(path: Path, incident: Incident) -> None:
    """One row for each notice and each listener."""
    deliveries = _deliveries(incident)
    texts = ["node_id", "alert_id", "key", "event", "cause", "zone", "to"]
    with TableWriter(path, ["time_s", *texts, "delivered_s", "delivered_by"]) as writer:
        for n in incident.entries:
            if not isinstance(n, Notice):
                continue
            for name in n.audience:
                cells = n.node_id, n.alert_id, n.key, event_of(n), n.cause, n.threat.zone, name
                sent = deliveries[n.key].get(name)
                outcome = (
                    [seconds_cell(sent.time_ns), text_cell(sent.node_id)] if sent else ["", ""]
                )
                writer.write([[seconds_cell(n.time_ns), *map(text_cell, cells), *outcome]])


def _lines(incident: Incident) -> Iterator[Line]:
    for change in incident.changes:
        yield Line(change.time_ns, change.alert_id, change.level, change.reason)
    deliveries, outputs = _deliveries(incident), {o.name for o in incident.site.alerts.notified}
    for entry in incident.entries:
        if isinstance(entry, Action | Remark):
            until_ns = entry.until_ns if isinstance(entry, Action) else None
            text = f"By {entry.by} at node {entry.node_id}"
            text += f", until {iso_time(until_ns)}." if until_ns else "."
            text += f" Note: {entry.note}" if entry.note else ""
            yield Line(entry.time_ns, entry.alert_id, DONE[entry.verb], text)
        elif isinstance(entry, Notice):
            words = [f"{event_of(entry).capitalize()}, {entry.cause}."]
            words += [entry.threat.reason] * (entry.cause == "escalated")
            for name in (name for name in entry.audience if name in outputs):
                if sent := deliveries[entry.key].get(name):
                    late_s = (sent.time_ns - entry.time_ns) / 1e9
                    words.append(f"Node {sent.node_id} delivered it to {name} in {late_s:.1f} s.")
                else:
                    words.append(f"No delivery to {name} is recorded.")
            yield Line(entry.time_ns, entry.alert_id, "notice", " ".join(words))


def write_account(path: Path, incident: Incident, files: Mapping[str, str]) -> None:
    """`files` says what each file of the export holds."""

    def chosen(alert_id: str) -> bool:
        return not incident.alert_ids or alert_id in incident.alert_ids

    lines = sorted(_lines(incident), key=lambda line: line.time_ns)
    raised = [c for c in incident.changes if chosen(c.alert_id) and c.level in RANK]
    actions = [e for e in incident.entries if isinstance(e, Action) and chosen(e.alert_id)]
    environment = templates(Path(__file__).parent)
    environment.filters["clock"] = lambda time_ns: iso_time(time_ns)[11:21]
    environment.filters["dated"] = lambda time_ns: iso_time(time_ns)[:19].replace("T", " ")
    page = environment.get_template("account.html.j2").render(
        incident=incident,
        worst=max(raised, key=lambda change: RANK[change.level], default=None),
        warned=next((change for change in raised if change.level != "advisory"), None),
        answer=actions[0] if actions else None,
        done=DONE,
        sections={
            "What happened": [line for line in lines if chosen(line.alert_id)],
            "At the same time": [line for line in lines if not chosen(line.alert_id)],
        },
        max_lines=MAX_LINES,
        files=files,
    )
    path.write_text(page, encoding="utf-8", errors="replace")
