"""Puts evidence on disk, off the event loop, and only then lets a scout be told that it came."""

import asyncio
import logging
import sqlite3
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from vedette.arrays import Records
from vedette.errors import InputError
from vedette.messages.base import Message
from vedette.messages.risk import RiskView
from vedette.risk_map_aggregator.gateway import Gateway
from vedette.risk_map_aggregator.local import Checkpoint, Judged, Learned, Restored
from vedette.risk_map_aggregator.store import FILE_NAME, Store
from vedette.runtime.edge import Place

_MAX_UNSAVED = 20_000  # batches, while the disk fails
_RETRY_S = 5

log = logging.getLogger(__name__)


class Keeper:
    def __init__(self, place: Place, feed: Callable[[Message], None], counts: Counter[str]) -> None:
        assert place.site.risk_map is not None
        self._place, self._feed, self._counts = place, feed, counts
        self._settings, self._path = place.site.risk_map, place.data_dir / FILE_NAME
        self._thread = ThreadPoolExecutor(1, "risk-store")
        self._on_thread = partial(asyncio.get_running_loop().run_in_executor, self._thread)
        self._store: Store | None = None
        self._gateway: Gateway | None = None
        self._unsaved: list[Records] = []
        self._checkpoint: Checkpoint | None = None
        self._unanswered: list[Judged] = []
        self._due = asyncio.Event()

    async def start(self) -> None:
        try:
            self._feed(await self._on_thread(self._load))
            for gateway in self._settings.gateways:
                if gateway.node == self._place.node_id:
                    self._gateway = Gateway(self._place, self._feed, self._counts)
                    await self._gateway.open(gateway.listen or gateway.address)
        except sqlite3.Error as error:
            await self.stop()
            raise InputError(f"{self._path}: {error}") from None
        except BaseException:
            await self.stop()
            raise

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            if self._gateway is not None:
                group.create_task(self._gateway.run())
            while await self._due.wait():
                self._due.clear()
                while not await self._save():  # noqa: ASYNC110
                    await asyncio.sleep(_RETRY_S)

    def on_message(self, message: Message) -> None:
        match message:
            # Each scout has one batch unanswered at most, so those are few.
            case Learned() if len(self._unsaved) < _MAX_UNSAVED or message.reported:
                self._unsaved.append(message.rows)
            case Learned():
                self._counts["rows_unsaved"] += len(message.rows)
            case Checkpoint():
                self._checkpoint = message
            case Judged():
                self._unanswered.append(message)
                self._due.set()
            case RiskView():
                self._due.set()

    async def stop(self) -> None:
        if self._store is not None:
            await self._save()
            await self._on_thread(self._store.close)
        if self._gateway is not None:
            self._gateway.close()
        self._thread.shutdown(wait=False)

    def _load(self) -> Restored:
        try:
            return self._open()
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.OperationalError):  # the disk, and not the file
                raise
            aside = self._path.replace(self._path.with_suffix(".damaged"))
            log.error("%s is set aside as %s: %s", self._path, aside.name, error)
            self._counts["stores_set_aside"] += 1
            return self._open()

    def _open(self) -> Restored:
        store = Store(self._path, self._settings, write=True)
        try:
            restored = store.load()
        except sqlite3.Error:
            store.close()
            raise
        self._store = store
        return restored

    async def _save(self) -> bool:
        assert self._store is not None
        batches, checkpoint, answers = self._unsaved[:], self._checkpoint, len(self._unanswered)
        try:
            if batches or checkpoint:
                await self._on_thread(self._store.save, batches, checkpoint)
        except sqlite3.Error as error:
            self._counts["writes_failed"] += 1
            log.error("%s cannot be written: %s", self._path, error)
            return False
        del self._unsaved[: len(batches)]
        if self._checkpoint is checkpoint:
            self._checkpoint = None
        for _ in range(answers):
            assert self._gateway is not None
            self._gateway.answer(self._unanswered.pop(0))
        return True
