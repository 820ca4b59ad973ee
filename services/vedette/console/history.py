"""The API's history: incidents, their playback and evidence, and activity. It reads the record."""

import asyncio
import re
import shutil
import sqlite3
import sys
import zlib
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Self, TypeVar

import numpy as np
from aiohttp import web
from pydantic import Field, model_validator

from vedette.console import items
from vedette.console.guard import Given, query_of, reply
from vedette.console.items import Item, rounded, seconds
from vedette.errors import InputError
from vedette.messages.alerts import Action, Remark
from vedette.messages.base import SECOND_NS
from vedette.messages.picture import track_name
from vedette.messages.threat import Level
from vedette.record.history import Episode, History
from vedette.record.store import FILE_NAME, TRACK_ROW
from vedette.record.words import tag
from vedette.runtime.edge import Place

MAX_PLAYED_ROWS = 30_000
MAX_WAITING = 32
EXPORT_S = 600
_DRAFT = ".console-export-"

Result = TypeVar("Result")
Time = Annotated[float, Field(ge=0, le=4e9)]


class Span(Given):
    from_s: Time = 0
    until_s: Time = 4e9

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.from_s > self.until_s:
            raise ValueError("from_s is after until_s")
        return self

    @property
    def span_ns(self) -> tuple[int, int]:
        return round(self.from_s * SECOND_NS), round(self.until_s * SECOND_NS)


class Search(Span):
    text: str = Field("", max_length=200)
    level: Level = "advisory"
    faults: bool = False
    limit: int = Field(100, ge=1, le=500)


def _deeds(record: History, alert_ids: list[str]) -> list[Item]:
    """A verdict is a remark and an action at one time, and the remark says it all."""
    facts = record.entries_of(alert_ids)
    in_turn = sorted((f for f in facts if isinstance(f, Action | Remark)), key=lambda f: f.kind)
    deeds = {(deed.time_ns, deed.node_id): deed for deed in in_turn}
    return [items.of_deed(deeds[key]) for key in sorted(deeds)]


def _search(record: History, search: Search) -> list[Item]:
    found = record.summaries(
        search.span_ns, search.level, search.text.strip(), search.faults, search.limit
    )
    return [
        {
            "alert_id": alert_id,
            "tag": tag(alert_id),
            "from_s": seconds(first_ns),
            "until_s": None if is_open else seconds(last_ns),
            **worst.model_dump(include={"level", "zone", "reason"}),
            "actions": _deeds(record, record.family([alert_id])),
        }
        for alert_id, first_ns, last_ns, worst, is_open in found
    ]


def _episode(record: History, alert_id: str) -> Episode:
    if (episode := record.episode(alert_id)) is None:
        raise web.HTTPNotFound(text=f"this node's record holds no alert {alert_id[:200]!a}")
    return episode


def _playback(record: History, node_id: str, alert_id: str) -> Item:
    alert_ids, changes, span_ns, caveats = _episode(record, alert_id)
    settings = record.settings_at(changes[0].time_ns)
    kept: list[bytes] = []
    size, stride = 0, 1
    for index, part in enumerate(record.parts("tracks", span_ns, settings.id)):
        if index % stride == 0:
            kept.append(part)
            size += len(part)
        if size > MAX_PLAYED_ROWS * TRACK_ROW.itemsize:  # each part is one moment
            kept, stride = kept[::2], stride * 2
            size = sum(map(len, kept))
    rows = np.frombuffer(b"".join(kept), TRACK_ROW)
    rows = rows[np.argsort(rows["track_id"], kind="stable")]
    ids, starts = np.unique(rows["track_id"], return_index=True)
    table = np.column_stack([rows["time_ns"] / SECOND_NS, rows["state"], rows["sigma_m"]])
    return {
        "alert_ids": alert_ids,
        "tag": tag(alert_ids[0]),
        "from_s": seconds(span_ns[0]),
        "until_s": seconds(span_ns[1]),
        "step_s": stride / settings.site.alerts.record.track_hz,
        "caveats": caveats,
        "site": items.of_site(settings.site, node_id),
        "changes": [
            {
                "time_s": seconds(change.time_ns),
                "tag": tag(change.alert_id),
                **change.model_dump(exclude={"time_ns", "node_id"}),
            }
            for change in record.changes((min(span_ns[0], changes[0].time_ns), span_ns[1]))
        ],
        "actions": _deeds(record, alert_ids),
        "tracks": {
            track_name(track_id): rounded(states, 2)
            for track_id, states in zip(ids.tolist(), np.split(table, starts[1:]), strict=False)
        },
    }


class Past:
    def __init__(self, place: Place) -> None:
        self._place, self._path = place, place.data_dir / FILE_NAME
        self._reading, self._exporting = asyncio.Lock(), asyncio.Lock()
        self._waiting = 0

    def sweep(self) -> None:
        """Removes what an export left when its node was killed. It blocks."""
        for folder in self._place.data_dir.glob(f"{_DRAFT}*"):
            shutil.rmtree(folder, ignore_errors=True)

    async def may_hold(self, alert_id: str) -> bool:
        """A record that cannot be read is no reason to lose an action: other nodes keep it too."""
        try:
            return bool(await self._read(lambda record: record.changes_of([alert_id])))
        except web.HTTPServiceUnavailable:
            return True

    async def incidents(self, request: web.Request) -> web.Response:
        search = query_of(request, Search)
        return reply({"incidents": await self._read(lambda record: _search(record, search))})

    async def incident(self, request: web.Request) -> web.Response:
        asked = self._place.node_id, request.match_info["alert_id"]
        return reply(await self._read(lambda record: _playback(record, *asked)))

    async def activity(self, request: web.Request) -> web.Response:
        span_ns = query_of(request, Span).span_ns
        quarters = await self._read(lambda record: record.activity(span_ns))
        return reply({"quarters": [[at_ns // SECOND_NS, *counts] for at_ns, *counts in quarters]})

    async def evidence(self, asked: str) -> web.Response:
        alert_id = (await self._read(lambda record: _episode(record, asked))).alert_ids[0]
        if self._exporting.locked():
            raise web.HTTPTooManyRequests(text="this node is writing other evidence; try again")
        async with self._exporting:
            # In a container, the data folder is the only place with room.
            with TemporaryDirectory(prefix=_DRAFT, dir=self._place.data_dir) as folder:
                await self._export(alert_id, folder)
                file = Path(folder, "evidence.zip").open("rb")  # the reply closes it  # noqa: ASYNC230, SIM115
        name = re.sub(r"[^\w.-]", "_", alert_id, flags=re.ASCII)
        headers = {"Content-Disposition": f'attachment; filename="{name}.zip"'}
        return web.Response(body=file, content_type="application/zip", headers=headers)

    async def _export(self, alert_id: str, folder: str) -> None:
        arguments = self._path, self._place.node_id, alert_id, folder
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "vedette.export.archive", *map(str, arguments)),
            stderr=asyncio.subprocess.PIPE,
        )
        try:
            async with asyncio.timeout(EXPORT_S):
                _, said = await process.communicate()
        except TimeoutError:
            said = b"it took too long"
        finally:
            if process.returncode is None:
                process.kill()
        if process.returncode != 0:
            cause = (said.decode(errors="replace").splitlines() or ["it ran out of memory"])[-1]
            raise web.HTTPServiceUnavailable(
                text=f"the evidence could not be written: {cause}; try `vedette export` on the node"
            )

    async def _read(self, work: Callable[[History], Result]) -> Result:
        """On a thread, and one at a time, so that the node's alerts never wait for long."""

        def read() -> Result:
            with closing(History(self._path)) as record:
                return work(record)

        if self._waiting >= MAX_WAITING:
            raise web.HTTPTooManyRequests(text="too many searches at once; try again")
        self._waiting += 1
        try:
            async with self._reading:
                return await asyncio.to_thread(read)
        except (sqlite3.Error, InputError, ValueError, zlib.error) as error:
            raise web.HTTPServiceUnavailable(text=f"the record cannot be read: {error}") from None
        finally:
            self._waiting -= 1
