"""Evidence clips: what a microphone array or a camera took in while it found a drone."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Generic, TypeVar

from vedette.messages.base import SECOND_NS
from vedette.sensor_ingest.source import Outlet
from vedette.site.clips import ClipSettings

LONGEST_NS = 20 * SECOND_NS  # a longer visit makes several clips
MAX_ITEMS = 4096  # even if the clock stands still
MAX_WAITING = 2

Item = TypeVar("Item")

log = logging.getLogger(__name__)


class Clips(Generic[Item]):
    """Writes DATA/clips/SENSOR/TIME.SUFFIX on its own thread, so a slow disk delays no scan."""

    def __init__(
        self,
        outlet: Outlet,
        settings: ClipSettings,
        suffix: str,
        write: Callable[[Path, list[tuple[int, Item]]], None],
    ) -> None:
        self._folder = outlet.place.data_dir / "clips" / outlet.sensor.id
        self._count, self._settings, self._suffix = outlet.count, settings, suffix
        self._write = write
        self._items: deque[tuple[int, Item]] = deque(maxlen=MAX_ITEMS)
        self._found_ns: int | None = None
        self._room = threading.Semaphore(MAX_WAITING)
        self._writer = ThreadPoolExecutor(1, "clips")

    def add(self, time_ns: int, item: Item, found: bool) -> None:
        """Takes every frame or block, and whether a drone was found in it."""
        self._items.append((time_ns, item))
        if found:
            self._found_ns = time_ns
        if self._found_ns is None:
            while abs(time_ns - self._items[0][0]) > self._settings.before_s * SECOND_NS:
                self._items.popleft()
        elif abs(time_ns - self._found_ns) > self._settings.after_s * SECOND_NS:
            self._cut()
            self._found_ns = None
        elif time_ns - self._items[0][0] >= LONGEST_NS or len(self._items) == MAX_ITEMS:
            self._cut()

    def close(self) -> None:
        """Writes the clip in hand, and waits for that."""
        if self._found_ns is not None and self._items:
            self._cut()
        self._writer.shutdown()

    def _cut(self) -> None:
        if self._room.acquire(blocking=False):
            self._writer.submit(self._keep, list(self._items))
        else:
            self._count("clips_dropped")
        self._items.clear()

    def _keep(self, items: list[tuple[int, Item]]) -> None:
        began = datetime.fromtimestamp(items[0][0] / SECOND_NS, UTC)
        path = self._folder / f"{began:%Y%m%dT%H%M%S.%f}Z{self._suffix}"
        partial = self._folder / f"partial{self._suffix}"
        try:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            self._write(partial, items)
            partial.replace(path)
            self._count("clips")
            room = self._settings.max_mb * 1e6 - path.stat().st_size
            for older in sorted(set(self._folder.glob(f"*Z{self._suffix}")) - {path}, reverse=True):
                if (room := room - older.stat().st_size) < 0:
                    older.unlink()
        except Exception as error:  # evidence is never worth the watch
            self._count("clips_dropped")
            log.warning("%s could not be written: %s", path, error)
        finally:
            self._room.release()
