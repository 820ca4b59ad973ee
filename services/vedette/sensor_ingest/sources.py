"""Finds each sensor's source and keeps it running. A source is imported only if it is used."""

import asyncio
import logging
import os
import ssl
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import cast

from vedette.errors import InputError
from vedette.messages.base import SECOND_NS
from vedette.sensor_ingest.source import Outlet, Source, SourceError
from vedette.site.feeds import ENTRY_POINTS
from vedette.site.sensor import Sensor

DEVICES = {
    "acoustic": "vedette.sensor_ingest.sound.source:Microphones",
    "camera": "vedette.sensor_ingest.vision.source:Camera",
}
FEEDS = {
    "sapient": "sapient:Sapient",
    "remote-id": "remote_id:RemoteId",
    "aircraft-json": "adsb:AircraftJson",
    "sbs": "adsb:Sbs",
    "asterix": "asterix:Asterix",
    "kraken": "kraken:Kraken",
    "odas": "odas:Odas",
    "presence": "presence:Presence",
    "mavlink": "mavlink:Mavlink",
    "gpsd": "gpsd:Gpsd",
}
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.25, 5.0
GRACE_S = 3.0  # a source that is back within this time raises no alert
STEADY_S = 30.0  # after a run this long, the pause is the first again

log = logging.getLogger(__name__)


def make_source(outlet: Outlet) -> Source:
    try:
        return _source_class(outlet.sensor)(outlet)
    except InputError as error:
        raise InputError(f"{outlet.place.site_dir}: sensor {outlet.sensor.id}: {error}") from None


def _source_class(sensor: Sensor) -> type[Source]:
    try:
        if sensor.feed is None:
            kind = resolve_name(DEVICES[sensor.kind])
        elif sensor.feed.format in FEEDS:
            kind = resolve_name(f"{__package__}.feeds.{FEEDS[sensor.feed.format]}")
        else:
            kind = entry_points(group=ENTRY_POINTS)[sensor.feed.format].load()
    except ImportError as error:
        raise InputError(f"it needs a package that is not installed: {error}") from None
    return cast(type[Source], kind)


async def keep_running(source: Source) -> None:
    """No sensor's failure stops the service."""
    outlet, loop = source.outlet, asyncio.get_running_loop()
    pause_s, logged = FIRST_PAUSE_S, ""
    down_s: float | None = None
    while True:
        began_s, scanned_ns = loop.time(), outlet.scanned_ns
        outlet.trusted_ns = outlet.now_ns() + round(GRACE_S * SECOND_NS)
        problem, surprise = await _attempt(source)
        now_s = loop.time()
        if now_s - began_s > STEADY_S:
            pause_s, logged = FIRST_PAUSE_S, ""
        # One that gives a scan and dies, over and over, is down all the same.
        if down_s is None or (outlet.scanned_ns != scanned_ns and now_s - began_s > GRACE_S):
            down_s = now_s
        if problem != logged:
            log.warning("sensor %s: %s; trying again", source.sensor.id, problem, exc_info=surprise)
            logged = problem
        if now_s - down_s >= GRACE_S:
            outlet.failed(problem)
        outlet.count("retries")
        await asyncio.sleep(pause_s)
        pause_s = min(2 * pause_s, LONGEST_PAUSE_S)


async def _attempt(source: Source) -> tuple[str, Exception | None]:
    """Why it ended, and the exception if the source did not foresee it."""
    outlet = source.outlet
    limit_s = source.place.site.alerts.silence_s(source.sensor.rate_hz)
    began_ns, work = outlet.now_ns(), asyncio.create_task(source.run())
    try:
        if not source.watched:
            await asyncio.wait([work])
        while not work.done():
            quiet_s = (outlet.now_ns() - max(outlet.scanned_ns or 0, began_ns)) / SECOND_NS
            if quiet_s >= limit_s:
                return f"it has sent nothing for {limit_s:g} s", None
            await asyncio.wait([work], timeout=max(limit_s - quiet_s, 0.1))
        work.result()
    except (SourceError, InputError) as error:
        return str(error), None
    except ssl.SSLError:
        return "its TLS certificate is not trusted, or it does not speak TLS", None
    except OSError as error:  # a library's own words may quote an address with a password in it
        known = error.errno is not None and error.errno > 0
        return os.strerror(error.errno or 0).lower() if known else type(error).__name__, None
    except Exception as error:
        return f"its reader failed with {type(error).__name__}", error
    finally:
        work.cancel()
        await asyncio.gather(work, return_exceptions=True)
    return "its stream has ended", None
