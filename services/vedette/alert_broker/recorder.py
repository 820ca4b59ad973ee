"""Feeds the record from the event loop, through one thread, so that no disk delays an alert.

Alerts and actions are written at once, and observations and tracks once a second. When a write
fails, that becomes a fault. Observations and tracks are then dropped and counted, while alerts and
actions wait in memory for the disk to come back.
"""

import asyncio
import contextlib
import logging
import sqlite3
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from vedette import wire
from vedette.alert_broker.local import Condition
from vedette.messages.alerts import Restored
from vedette.messages.base import SECOND_NS, Message
from vedette.messages.picture import Tracks
from vedette.record.store import FILE_NAME, TRACK_ROW, Batch, BatchKind, Record, Vital
from vedette.runtime.edge import Place

MAX_VITAL = 20_000
MAX_BULK_BYTES = 32 * 2**20
BATCH_S = 1.0
HUNG_S = 10.0
TRIM_NS = 10 * SECOND_NS
RECOVERY_NS = 5 * SECOND_NS  # a disk that is nearly full takes one write and refuses the next

log = logging.getLogger(__name__)


class Recorder:
    def __init__(self, place: Place, feed: Callable[[Message], None], counts: Counter[str]) -> None:
        self._place, self._feed, self._counts = place, feed, counts
        counts["record_rows_crowded_out"] = 0  # made here, as the thread adds to it
        self._path = place.data_dir / FILE_NAME
        self._retention = place.site.alerts.record
        self._thread = ThreadPoolExecutor(1, "record")
        self._record: Record | None = None  # only that thread touches it
        self._vital: list[Vital] = []
        self._bulk: dict[BatchKind, list[bytes]] = {}
        self._bulk_bytes = 0
        self._started_ns = self._bulk_ns = self._trim_ns = place.now_ns()
        self._track_step_ns = round(SECOND_NS / self._retention.track_hz)
        self._track_step = 0
        self._waiters: list[asyncio.Future[str]] = []
        self._urgent = asyncio.Event()
        self._problem: str | None = None
        self._failed_ns = 0

    async def start(self) -> None:
        """A record that cannot be opened is a fault, and never a reason to raise no alerts."""
        try:
            saved = await asyncio.wrap_future(self._thread.submit(self._restore))
        except sqlite3.Error as error:
            self._report(str(error))
        else:
            self._feed(saved)

    def keep(self, item: Vital) -> None:
        if len(self._vital) < MAX_VITAL:
            self._vital.append(item)
        else:
            self._counts["record_alerts_dropped"] += 1
        if not self._problem:
            self._urgent.set()

    def keep_observed(self, message: Message) -> None:
        self._keep_bulk("observations", wire.encode(message))

    def keep_tracks(self, packet: Tracks) -> None:
        tracks, step = packet.tracks, packet.time_ns // self._track_step_ns
        if step != self._track_step and len(tracks):
            rows = np.empty(len(tracks), TRACK_ROW)
            rows["time_ns"], rows["track_id"] = packet.time_ns, tracks["track_id"]
            rows["state"] = tracks["state"][:, :6]
            rows["sigma_m"] = np.sqrt(np.trace(tracks["covariance"][:, :3, :3], axis1=1, axis2=2))
            self._keep_bulk("tracks", rows.tobytes())
        self._track_step = step

    async def saved(self) -> str:
        """Waits until all that has been kept so far is on disk; or returns why it is not."""
        waiter = asyncio.get_running_loop().create_future()
        self._waiters.append(waiter)
        self._urgent.set()
        await asyncio.wait([waiter], timeout=HUNG_S)
        return waiter.result() if waiter.done() else "the disk does not answer"

    async def run(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(BATCH_S):
                    await self._urgent.wait()
            self._urgent.clear()
            await self._flush()

    async def stop(self) -> None:
        await self._flush()
        await asyncio.wrap_future(self._thread.submit(self._close))
        self._thread.shutdown()

    def _keep_bulk(self, kind: BatchKind, part: bytes) -> None:
        if self._bulk_bytes + len(part) > MAX_BULK_BYTES:
            self._counts[f"record_{kind}_dropped"] += 1
        else:
            self._bulk.setdefault(kind, []).append(part)
            self._bulk_bytes += len(part)

    async def _flush(self) -> None:
        now_ns = self._place.now_ns()
        batches = [Batch(kind, self._bulk_ns, now_ns, parts) for kind, parts in self._bulk.items()]
        vital, waiters = self._vital, self._waiters
        self._vital, self._waiters = [], []
        self._bulk, self._bulk_bytes, self._bulk_ns = {}, 0, now_ns
        trim = now_ns >= self._trim_ns
        if not (vital or batches or waiters or trim or self._problem):
            return
        problem = await self._attempt(lambda: self._open().write(vital, batches))
        if problem:
            self._counts["record_alerts_dropped"] += max(len(vital + self._vital) - MAX_VITAL, 0)
            self._vital = (vital + self._vital)[:MAX_VITAL]
            for batch in batches:
                self._counts[f"record_{batch.kind}_dropped"] += len(batch.parts)
        elif vital or batches:  # writing nothing proves nothing
            self._report("")
        for waiter in waiters:
            waiter.set_result(problem)
        if trim:
            self._trim_ns = now_ns + TRIM_NS
            await self._attempt(lambda: self._trim(now_ns))

    async def _attempt(self, job: Callable[[], None]) -> str:
        """`asyncio.wait` leaves the job running at a stop, so what it holds is still written."""
        done = asyncio.wrap_future(self._thread.submit(job))
        while not (await asyncio.wait([done], timeout=HUNG_S))[0]:
            self._report("the disk does not answer")
        try:
            done.result()
        except sqlite3.Error as error:
            self._counts["record_failures"] += 1
            self._report(str(error))
            return str(error)
        return ""

    def _report(self, problem: str) -> None:
        now_ns, node_id = self._place.now_ns(), self._place.node_id
        if problem:
            self._failed_ns = now_ns
        elif self._problem and now_ns - self._failed_ns < RECOVERY_NS:
            return
        if problem == self._problem:
            return
        if problem:
            log.error("%s: recording has stopped: %s", self._path, problem)
        elif self._problem:
            log.warning("%s: recording again", self._path)
        self._problem = problem
        text = problem and f"Node {node_id} has stopped recording: {problem}."
        self._feed(Condition(subject=f"{node_id}/record", problem=text))

    def _open(self) -> Record:
        if self._record is None:
            record = Record(self._path, write=True)
            try:
                record.use_settings(self._started_ns, self._place.site)
            except sqlite3.Error:
                record.close()
                raise
            self._record = record
        return self._record

    def _restore(self) -> Restored:
        with contextlib.suppress(sqlite3.Error):  # a full disk can still be read
            self._open().note_running(self._started_ns)
        return self._open().restore(self._started_ns)

    def _trim(self, now_ns: int) -> None:
        self._open().note_running(now_ns)
        self._counts["record_rows_crowded_out"] += self._open().trim(now_ns, self._retention)

    def _close(self) -> None:
        if self._record is not None:
            self._record.close()
