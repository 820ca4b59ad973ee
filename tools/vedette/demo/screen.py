"""The demo's nodes, tracks and alerts: tables on a terminal, and plain lines anywhere else."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
from rich import box
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Column, Table
from rich.text import Text

from vedette.console.picture import SURE
from vedette.messages.alerts import AlertChange
from vedette.messages.base import Message
from vedette.messages.mesh import MeshView
from vedette.messages.picture import Tracks, track_name
from vedette.messages.sensing import CLASSES
from vedette.messages.threat import Threats
from vedette.runtime.monitor import Monitor
from vedette.runtime.shell import Shell
from vedette.services import INGEST, PEER

_LEVELS = {"response": "bold white on red", "warning": "bold black on yellow", "advisory": "cyan"}
_FRAME_S = 0.25
_PLAIN_EVERY_S = 2


@dataclass
class _Node:
    """What one node has last said."""

    shell: Shell
    picture: Tracks | None = None
    reachable: int = 1
    alerts: dict[str, AlertChange] = field(default_factory=dict)  # the open ones
    reasons: dict[str, str] = field(default_factory=dict)  # the newest, by subject
    totals: tuple[int, int] = (0, 0)
    rows_per_s: float = 0
    bytes_per_s: float = 0

    @property
    def is_up(self) -> bool:
        return self.shell.ready.is_set()

    @property
    def track_ids(self) -> list[int]:
        return self.picture.tracks["track_id"].tolist() if self.picture and self.is_up else []

    def measure(self, elapsed_s: float) -> None:
        if not self.is_up:
            return
        services = self.shell.services
        peer = services[PEER].edge
        rows = services[INGEST].core.counts["observations"]
        sent = peer.counts["bytes_sent"] if peer else 0
        self.rows_per_s = (rows - self.totals[0]) / elapsed_s
        self.bytes_per_s = (sent - self.totals[1]) / elapsed_s
        self.totals = rows, sent


class Screen:
    """Tracks and alerts are the first node's, each with how many nodes hold the same one."""

    def __init__(self, monitor: Monitor, urls: dict[str, str]) -> None:
        """`urls` are the nodes' consoles."""
        self._monitor, self._urls, self._url = monitor, urls, next(iter(urls.values()))
        self._console = Console(highlight=False, markup=False)
        self._live = Live(console=self._console, auto_refresh=False, vertical_overflow="crop")
        self._spinner = Spinner("dots")
        self._nodes: list[_Node] = []
        self._said = self._caption = ""

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def watch(self, shell: Shell) -> None:
        """A node that has started again takes its old place."""
        place = list(self._urls).index(shell.place.node_id)
        self._nodes[place : place + 1] = [_Node(shell)]
        shell.tap(Message, partial(self._note, self._nodes[place]))

    def say(self, caption: str) -> None:
        if caption != self._caption:
            self._caption = caption
            self._show(None, caption)

    async def run(self) -> None:
        while not self._monitor.ready:
            waiting = f"Waiting for {self._monitor.waiting_for}. The console will be at {self._url}"
            self._spinner.update(text=Text(waiting))
            self._show(self._spinner, waiting)
            await asyncio.sleep(_FRAME_S)
        self._show(None, f"{len(self._nodes)} nodes are up, with simulated sensors. {self._url}")
        for node_id, url in self._urls.items():
            self._show(None, f"The console of {node_id}: {url}")
        began_s = measured_s = time.monotonic()
        while True:
            await asyncio.sleep(_FRAME_S)
            now_s, line = time.monotonic(), None
            if now_s - measured_s >= _PLAIN_EVERY_S:
                for node in self._nodes:
                    node.measure(now_s - measured_s)
                measured_s, line = now_s, self._line(now_s - began_s)
            self._show(self._page(now_s - began_s) if self._live.is_started else None, line)

    def _show(self, page: RenderableType | None, line: str | None) -> None:
        if self._live.is_started:
            if page is not None:
                self._live.update(page, refresh=True)
        elif line and line != self._said:
            self._said = line
            self._console.print(line, soft_wrap=True)

    def _note(self, node: _Node, message: Message) -> None:
        if isinstance(message, Tracks):
            node.picture = message
        elif isinstance(message, MeshView):
            node.reachable = len(message.reachable)
        elif isinstance(message, Threats):
            node.reasons |= {threat.subject: threat.reason for threat in message.threats}
            for subject in (*message.lost, *dict(message.merged), *dict(message.explained)):
                node.reasons.pop(subject, None)
        elif isinstance(message, AlertChange):
            node.alerts[message.alert_id] = message
            if message.level not in _LEVELS:
                del node.alerts[message.alert_id]
            if node is self._nodes[0]:
                self._show(None, f"{message.level.upper()} {message.alert_id}: {message.reason}")

    def _line(self, elapsed_s: float) -> str:
        linked = sum(node.reachable > 1 and node.is_up for node in self._nodes)
        tracks = " ".join(str(len(node.track_ids)) for node in self._nodes)
        return (
            f"{elapsed_s:.0f} s: {linked} of {len(self._nodes)} nodes linked; "
            f"tracks at each: {tracks}; open alerts: {len(self._nodes[0].alerts)}"
        )

    def _page(self, elapsed_s: float) -> RenderableType:
        minutes, seconds = divmod(int(elapsed_s), 60)
        heading = Text.assemble(
            (" vedette ", "bold black on cyan"),
            (f" {self._nodes[0].shell.place.site.name}", "bold"),
            f"  {minutes}:{seconds:02}  ",
            ("real mesh, simulated sensors; Ctrl-C stops", "dim"),
        )
        opening = Text.assemble(
            " Open ", (self._url, "bold underline"), "\n ", (self._caption, "italic")
        )
        return Group(heading, opening, "", self._node_table(), self._alerts(), self._tracks())

    def _node_table(self) -> Table:
        table = _table("Node", "Console", "Reaches", "Rows/s", "KB/s", "Tracks", "Alerts")
        table.collapse_padding = True  # to fit 80 columns
        for node in self._nodes:
            whole = node.reachable == len(self._nodes)
            node_id = node.shell.place.node_id
            if not node.is_up:
                table.add_row(Text.assemble(("○ ", "red"), node_id), "switched off")
                continue
            table.add_row(
                Text.assemble(("● ", "green" if whole else "red"), node_id),
                self._urls[node_id],
                f"{node.reachable - 1} of {len(self._nodes) - 1}",
                f"{node.rows_per_s:.0f}",
                f"{node.bytes_per_s / 1000:.1f}",
                str(len(node.track_ids)),
                str(len(node.alerts)),
            )
        return table

    def _tracks(self) -> Table:
        table = _table("Track", "Class", "East m", "North m", "Up m", "m/s", "± m", "Nodes")
        picture = self._nodes[0].picture
        holders = Counter(track_id for node in self._nodes for track_id in node.track_ids)
        for track in picture.tracks if picture else ():
            state, chances = track["state"], track["class_probability"]
            table.add_row(
                track_name(int(track["track_id"])),
                CLASSES[chances.argmax()] if chances.max() > SURE else "unknown",
                *(f"{value:.0f}" for value in (*state[:3], np.linalg.norm(state[3:6]))),
                f"{np.sqrt(track['covariance'][:3, :3].trace()):.2f}",
                str(holders[int(track["track_id"])]),
            )
        if not table.rows:
            table.add_row(Text("an empty sky", "dim"))
        return table

    def _alerts(self) -> Table:
        why = Column("Why", ratio=1, no_wrap=len(self._nodes[0].alerts) > 2)
        table = _table("Alert", "Nodes", why)
        first = self._nodes[0]
        holders = Counter(
            alert_id for node in self._nodes if node.is_up for alert_id in node.alerts
        )
        for alert in sorted(first.alerts.values(), key=lambda a: list(_LEVELS).index(a.level)):
            level = Text(f" {alert.level.upper():8} ", _LEVELS[alert.level])
            reason = first.reasons.get(
                alert.track_id, "Its track is not in view." if alert.track_id else alert.reason
            )
            table.add_row(level, str(holders[alert.alert_id]), Text(reason))
        if not table.rows:
            table.add_row(Text("none", "green"))
        return table


def _table(first: str, *others: str | Column) -> Table:
    columns = [
        Column(c, justify="right", no_wrap=True) if isinstance(c, str) else c for c in others
    ]
    return Table(
        Column(first, no_wrap=True),
        *columns,
        box=box.SIMPLE_HEAD,
        show_edge=False,
        header_style="bold cyan",
        border_style="dim",
        expand=True,
        caption=" ",
    )
