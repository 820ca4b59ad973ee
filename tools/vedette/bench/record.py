"""Does the record keep what it confirmed, through SIGKILL at random moments and a full disk?"""

import asyncio
import random
import resource
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from rich.console import Console
from rich.progress import track

from vedette.alert_broker.policy import STATUS_AFTER
from vedette.bench.harness import Measure, Options
from vedette.bench.record_rig import Rig
from vedette.bench.waiting import until
from vedette.messages.alerts import Request, Verb

KILLS = 200
BUSY_S = 0.3  # the longest that a broker works before it is killed
VERBS: tuple[Verb, ...] = ("ack", "snooze", "clear")
WARNINGS_ON_A_FULL_DISK = 20


async def _happens(condition: Callable[[], object]) -> bool:
    """What never happens is a missed target, and no error."""
    with suppress(TimeoutError):
        await until(condition)
    return bool(condition())


async def kills(folder: Path, how_many: int, seed: int = 0) -> list[Measure]:
    """An action counts as recorded once it is confirmed, and any row once a reader has seen it."""
    rng, rig, notes = random.Random(seed), Rig(folder), count()
    confirmed: dict[str, str] = {}  # each action's note, and its alert
    statuses: dict[str, str] = {}
    seen: set[tuple[str]] = set()
    lost: set[object] = set()
    damaged = 0
    everything = "SELECT body FROM changes UNION ALL SELECT body FROM entries"

    async def work(acted: asyncio.Event) -> None:
        while True:
            alert_id, note, verb = rig.warn(), str(next(notes)), rng.choice(VERBS)
            request = Request(verb=verb, alert_id=alert_id, by="bench", note=note, for_s=3600)
            while (reply := await rig.ask(request)).refusal:  # noqa: ASYNC110
                await asyncio.sleep(0.002)
            if not reply.unsaved:
                confirmed[note], statuses[alert_id] = alert_id, STATUS_AFTER[verb]
                acted.set()
            await asyncio.sleep(rng.uniform(0, 0.03))

    async def check() -> int:
        listed = {view.alert_id: view.status for view in (await rig.ready()).alerts}
        rows = set(rig.rows(everything))
        actions = "SELECT json_extract(body, '$.note'), alert_id FROM entries WHERE kind = 'action'"
        warned = {
            row[0] for row in rig.rows("SELECT alert_id FROM changes WHERE level = 'warning'")
        }
        lost.update(seen - rows, confirmed.items() - rig.rows(actions), statuses.keys() - warned)
        # It must be in force again, too. Older alerts may have timed out meanwhile.
        lost.update(i for i, status in statuses.items() if listed.get(i, "cleared") != status)
        statuses.clear()
        seen.update(rows)
        return rig.rows("PRAGMA integrity_check") != [("ok",)]

    async with rig.open():
        console = Console(stderr=True)
        quiet = not console.is_terminal
        for _ in track(range(how_many), "Killing", console=console, transient=True, disable=quiet):
            await rig.launch()
            damaged += await check()
            acted = asyncio.Event()
            worker = asyncio.create_task(work(acted))
            await until(acted.is_set)
            seen.update(rig.rows(everything))
            await asyncio.sleep(rng.uniform(0, BUSY_S))
            await rig.kill()
            worker.cancel()
        await rig.launch()
        damaged += await check()
        await _happens(lambda: {*confirmed.values()} <= {post["alert_id"] for post in rig.posts})
    keys: dict[str, set[str]] = {alert_id: set() for alert_id in confirmed.values()}
    for post in rig.posts:
        if post["cause"] == "raised":
            keys.setdefault(post["alert_id"], set()).add(post["key"])
    counts = [len(found) for found in keys.values()]
    return [
        Measure("kills", how_many, "kills"),
        Measure.at_least("actions confirmed before a kill", len(confirmed), "actions", how_many),
        Measure.at_most("recorded alerts and actions lost", len(lost), "rows", 0),
        Measure.at_most("restarts with a damaged record", damaged, "restarts", 0),
        Measure.at_most("recorded warnings never delivered", counts.count(0), "alerts", 0),
        Measure.at_most("warnings sent under two keys", sum(n > 1 for n in counts), "alerts", 0),
    ]


async def full_disk(folder: Path) -> list[Measure]:
    """The kernel refuses the broker's writes, by a limit on its file size. That needs Linux."""
    rig = Rig(folder)

    def allow(size_bytes: int) -> None:
        assert rig.process is not None
        resource.prlimit(
            rig.process.pid, resource.RLIMIT_FSIZE, (size_bytes, resource.RLIM_INFINITY)
        )

    def delivered() -> set[str]:
        return {post["alert_id"] for post in rig.posts} & set(alert_ids)

    def recorded() -> set[str]:
        return {row[0] for row in rig.rows("SELECT alert_id FROM changes")} & set(alert_ids)

    async with rig.open():
        await rig.launch()
        await rig.ready()
        allow(0)
        loud = await _happens(lambda: any("stopped recording" in p["reason"] for p in rig.posts))
        alert_ids = [rig.warn() for _ in range(WARNINGS_ON_A_FULL_DISK)]
        await _happens(lambda: len(delivered()) == len(alert_ids))
        reply = await rig.ask(Request(verb="ack", alert_id=alert_ids[0]))
        honest = bool(reply.alerts and reply.unsaved) and not recorded()
        sent = len(delivered())
        allow(resource.RLIM_INFINITY)
        await _happens(lambda: len(recorded()) == len(alert_ids))
        loud &= b"recording has stopped" in rig.log
        kept = len(recorded())
    total = len(alert_ids)
    return [
        Measure.at_least("full disk: logged, and sent as a fault", loud, "", 1),
        Measure.at_least("full disk: an action holds, and is not confirmed", honest, "", 1),
        Measure.at_least("full disk: warnings delivered", sent, "alerts", total),
        Measure.at_least("full disk: warnings recorded once there is room", kept, "alerts", total),
    ]


def run(options: Options) -> Iterable[Measure]:
    yield from asyncio.run(kills(options.work_dir / "kills", KILLS * (5 if options.full else 1)))
    if sys.platform == "linux":
        yield from asyncio.run(full_disk(options.work_dir / "full-disk"))
