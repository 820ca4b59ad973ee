"""`vedette alerts`."""

import getpass
import json
import os
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vedette.cli.options import data_option, site_argument
from vedette.errors import InputError

if TYPE_CHECKING:
    from vedette.messages.alerts import AlertView

VERBS = (
    *("list", "ack", "snooze", "clear", "approve"),
    *("note", "hostile", "friendly", "false_alarm", "unmark"),
)
UNITS_S = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}
COLOURS = {"warning": "yellow", "response": "red"}


def _seconds(_context: click.Context, _option: click.Parameter, text: str) -> float:
    from vedette.messages.alerts import MAX_SNOOZE_S

    match = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) *(|s|m|min|h)", text.strip().lower())
    if match is None or not 1 <= (seconds := float(match[1]) * UNITS_S[match[2]]) <= MAX_SNOOZE_S:
        raise click.BadParameter("give a time from 1s to 24h, such as 90s, 10m or 2h.")
    return seconds


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return f"uid {os.getuid()}"


def _describe(view: "AlertView") -> str:
    from vedette.record.words import DONE, one_line

    def clock(time_ns: int) -> str:
        return f"{datetime.fromtimestamp(time_ns / 1e9, UTC):%Y-%m-%d %H:%M:%S} UTC"

    facts = [
        f"since {clock(view.opened_ns)}",
        f"{view.status} by {view.by}" if view.by else "",
        f"{DONE[view.verdict]} by {view.verdict_by}" if view.verdict else "",
        f"snooze ends {clock(view.until_ns)}" if view.until_ns else "",
        "response awaits approval" if view.awaits_approval else "",
        f"not up to date: {view.unseen}" if view.unseen else "",
    ]
    notes = [f"{remark.by}: {remark.note}" for remark in view.remarks if remark.note]
    lines = map(one_line, ("; ".join(filter(None, facts)), view.threat.reason, *notes))
    label = "fault" if view.fault and view.is_open else view.level
    head = click.style(f"{label:<9}", fg=COLOURS.get(label), bold=True)
    return f"{head} {view.alert_id}\n" + "\n".join(f"{'':<9} {line}" for line in lines)


@click.command("alerts")
@site_argument
@click.argument("node_id", metavar="NODE")
@click.argument(
    "verb",
    default="list",
    type=click.Choice(VERBS, case_sensitive=False),
)
@click.argument("alert_id", metavar="[ALERT]", default="")
@click.option(
    "--for", "for_s", default="10m", show_default=True, callback=_seconds, help="A snooze's length."
)
@click.option("--by", default="", help="Your name, recorded beside your login.")
@click.option("--note", default="", help="Words for the record.")
@click.option("--json", "as_json", is_flag=True, help="Print the alerts as JSON.")
@data_option
def command(
    site_path: Path,
    node_id: str,
    verb: Any,
    alert_id: str,
    for_s: float,
    by: str,
    note: str,
    as_json: bool,
    data_dir: Path | None,
) -> None:
    """List a running node's open alerts, or act on one. An action reaches every node.

    \b
    ack          someone is dealing with it: no more reminders
    snooze       put it aside for a time; anything worse still gets through
    clear        close it; anything worse opens it again
    approve      let outputs hear of a response, in a site whose mode is approval
    note         add the words of --note, and change nothing
    hostile      acknowledge it, and tell outputs that it is hostile
    friendly     close it as a known flight; a new zone opens it again
    false_alarm  close it as a mistake; anything worse opens it again
    unmark       take back any of those three
    """
    from pydantic import ValidationError

    from vedette.messages.alerts import Request
    from vedette.record.control import ask
    from vedette.runtime.folders import node_folders
    from vedette.site.load import load_site_of

    if bool(alert_id) == (verb == "list"):
        raise click.UsageError("list takes no alert." if alert_id else f"{verb} needs an alert id.")
    load_site_of(site_path, node_id)
    by = f"{by} ({_login()})" if by else _login()
    try:
        request = Request(verb=verb, alert_id=alert_id.strip(), by=by, note=note, for_s=for_s)
    except ValidationError as error:
        raise InputError("\n".join(f"{e['loc'][0]}: {e['msg']}" for e in error.errors())) from None
    reply = ask(node_folders(site_path, node_id, data_dir).socket_dir, request)
    if reply.refusal:
        raise InputError(reply.refusal)
    if as_json:
        click.echo(json.dumps([view.model_dump(mode="json") for view in reply.alerts], indent=1))
    elif reply.alerts:
        click.echo("\n".join(map(_describe, reply.alerts)))
    elif not reply.unsaved:
        click.echo(f"{node_id} has no open alerts.")
    if reply.unsaved:
        state = "in force, but not on this node's disk" if reply.alerts else "not confirmed"
        raise click.ClickException(f"{state}: {reply.unsaved}")
