"""Who logged in, logged out or took evidence: `access.jsonl` in the node's data folder.

These are about this node and no alert's state, so they stay out of the record that nodes share.
"""

import asyncio
import json
import logging
import os

from vedette.record.words import iso_time
from vedette.runtime.edge import Place

FILE_NAME, OLDER_NAME = "access.jsonl", "access.old.jsonl"
MAX_BYTES = 10_000_000  # of each

log = logging.getLogger(__name__)


class Access:
    def __init__(self, place: Place) -> None:
        self._place, self._writing = place, asyncio.Lock()

    async def record(self, event: str, by: str, address: str | None, **more: str) -> None:
        """A full disk must not keep a guard out, so then only the log has it."""
        facts = {"time": iso_time(self._place.now_ns()), "event": event, "by": by}
        line = json.dumps({"version": 1, **facts, "address": address, **more})
        log.info("%s", line)
        try:
            async with self._writing:
                await asyncio.to_thread(self._append, line)
        except OSError as error:
            log.error("%s cannot be written: %s: %s", FILE_NAME, error.strerror, line)

    def _append(self, line: str) -> None:
        path = self._place.data_dir / FILE_NAME
        if path.exists() and path.stat().st_size > MAX_BYTES:
            path.replace(path.with_name(OLDER_NAME))
        with path.open("a", encoding="utf-8") as file:
            print(line, file=file, flush=True)
            os.fsync(file.fileno())
