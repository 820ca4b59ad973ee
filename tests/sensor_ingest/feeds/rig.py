"""One sensor with a feed: its reader and the real core, on a clock that the test sets or not."""

import json
import tempfile
import time
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path

import numpy as np

from tests.meshes import in_background
from vedette.bench.waiting import PATIENCE_S
from vedette.messages.broadcasts import Heard
from vedette.messages.sensing import Observations, SourceHealth, blank_observations
from vedette.runtime.edge import Place
from vedette.sensor_ingest.core import Ingest
from vedette.sensor_ingest.edge import IngestEdge
from vedette.sensor_ingest.source import Outlet
from vedette.sensor_ingest.sources import make_source
from vedette.site.feeds import FORMATS
from vedette.site.model import Site

S = 10**9
NEW_YEAR_NS = 1_798_761_600 * S  # 2027-01-01 00:00:00 UTC
ORIGIN = {"lat_deg": 52, "lon_deg": 4, "height_m": 43.6, "geoid_separation_m": 43.6}
UNUSED_LINKS = {
    "mqtt": {"host": "127.0.0.1", "port": 9, "tls": False, "topics": ["t"]},
    "url": "http://127.0.0.1:9/",
}


def site_with(feed, origin=None, alerts=None, **sensor):
    if form := FORMATS.get(feed["format"]):
        sensor.setdefault("kind", form.kinds[0])
        if not feed.keys() & form.links:
            feed = feed | {form.links[0]: UNUSED_LINKS.get(form.links[0], "127.0.0.1:9")}
    sensors = [{"id": "s", "position_m": (0, 0, 0), "feed": feed, **sensor}]
    return Site.model_validate(
        {
            "version": 1,
            "origin": ORIGIN | (origin or {}),
            "alerts": alerts or {},
            "nodes": [{"id": "a", "sensors": sensors}],
        }
    )


class Published:
    """What sensor-ingest's core makes of all that it is fed."""

    def __init__(self, site, now_ns, folder):
        self.place = Place(site, "a", folder, folder, folder, now_ns)
        self.core, self.counts = Ingest(site, "a", now_ns()), Counter()
        self.scans, self.heard, self.identities, self.health = [], [], [], SourceHealth(sensor=0)

    def feed(self, message):
        if isinstance(message, SourceHealth):
            self.health = message
        for out in self.core.on_message(self.place.now_ns(), message):
            if isinstance(out, Observations):
                self.scans.append(out.rows)
                self.identities += [identity for _, identity in out.identities]
            elif isinstance(out, Heard):
                self.heard += out.broadcasts

    @property
    def rows(self):
        """Those that measure something."""
        rows = np.concatenate([blank_observations(0), *self.scans])
        return rows[~(np.isnan(rows["east_m"]) & np.isnan(rows["azimuth_deg"]))]

    @property
    def places_m(self):
        return np.array(self.rows[["east_m", "north_m", "up_m"]].tolist())

    def count(self, event):
        return self.counts[f"source_{event}{{sensor=s}}"]


class Bench(Published):
    """With no link: the test hands over the bytes. It needs a running loop."""

    def __init__(self, format, feed=None, now_ns=NEW_YEAR_NS, **keys):
        self.now_ns, site = now_ns, site_with({"format": format, **(feed or {})}, **keys)
        super().__init__(site, lambda: self.now_ns, Path())
        self.outlet = Outlet(self.place, site.sensors[0], self.feed, self.counts)
        self.reader, self.replies = make_source(self.outlet), bytearray()
        self.reader.link.absence = lambda _: None
        self.began_ns = now_ns
        self.reconnect()

    def reconnect(self):
        self.reader.disconnected()
        self.framer = self.reader.framer()
        self.reader.reply = self.replies.extend
        self.reader.connected()

    def stream(self, data, after_s=0):
        self.now_ns += round(after_s * S)
        self.reader.take(data, self.framer)
        self.reader.flush()

    def send(self, message, after_s=0):
        """A whole datagram or page."""
        self.now_ns += round(after_s * S)
        self.reader.take(message if isinstance(message, bytes) else json.dumps(message).encode())
        self.reader.flush()

    def wait(self, seconds):
        for _ in range(seconds):
            self.now_ns += S
            self.reader.tick(self.began_ns)

    @property
    def problem(self):
        return self.outlet.health().problem


@asynccontextmanager
async def ingesting(site, seconds=None):
    """The real edge, with its real link or device."""
    with tempfile.TemporaryDirectory() as folder:  # pytest's own paths are too long for a socket
        node = Published(site, time.time_ns, Path(folder))
        node.edge = IngestEdge(node.place, node.feed)
        node.counts = node.edge.counts
        await node.edge.start()
        try:
            async with in_background(node.edge.run(), seconds):
                yield node
        finally:
            await node.edge.stop()


def live(feed, **keys):
    return ingesting(site_with(feed, **keys), PATIENCE_S)
