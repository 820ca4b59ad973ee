"""Turns what services count, hold and publish into Prometheus metrics.

A core's count or gauge is named `name`, or `name{label=value,label=value}`. A gauge becomes
`vedette_name`, with `_s` spelt `_seconds`. A count with labels becomes `vedette_name_total`, and
one without is an `event` of `vedette_events_total`.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from vedette.messages.alerts import Entries, Notice
from vedette.messages.base import SECOND_NS
from vedette.messages.fusion import Contribution
from vedette.messages.picture import Tracks
from vedette.messages.sensing import Observations, SensorStatus
from vedette.messages.threat import Threats
from vedette.runtime.shell import Hosted, Shell

MAX_NAMES = 500  # of one service's counts, or of its gauges

_BUCKETS_S = (1e-4, 3e-4, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_LOSS = re.compile(
    "drop|refused|rejected|overflow|shed|missed|crowded|unreadable|unusable|unknown|^bad_|too_"
    "|over_rate|oversized|notices_expired|implausible|unsaved|writes_failed|past_the_limit"
)
_RENAMED = {
    "bytes_sent": "link_sent_bytes",
    "bytes_received": "link_received_bytes",
    "worst_loss": "worst_loss_ratio",
}
_HELP = {
    "ready": "1 once the service is at work.",
    "events": "What the service has counted, by name.",
    "dropped": "Inputs dropped or refused; vedette_events_total says why.",
    "site_nodes": "Nodes in the site file that are not retired.",
    "sensor_silent_seconds": "Time since the sensor's last scan, or since the service started.",
    "sensor_silent_limit_seconds": "The silence at which the sensor is at fault.",
}


class Metrics(Collector):
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry(auto_describe=False)
        registry.register(self)
        ProcessCollector(registry=registry)
        self._shells: list[Shell] = []
        self._scanned_ns: dict[str, int] = {}

        def histogram(name: str, text: str, label: str) -> Histogram:
            return Histogram(name, text, ["node", label], registry=registry, buckets=_BUCKETS_S)

        self._handling = histogram(
            "vedette_handling_seconds", "A core's time for one message or timer.", "service"
        )
        self._latency = histogram(
            "vedette_latency_seconds", "The age of what a stage publishes.", "stage"
        )

    def watch(self, shell: Shell) -> None:
        """Only the services that the shell has yet to open are timed."""
        self._shells.append(shell)
        node_id, now_ns = shell.place.node_id, shell.place.now_ns
        started_ns = now_ns()
        shell.stopwatch = lambda service: self._handling.labels(node_id, service).observe
        stages: dict[str, Histogram] = {}

        def aged(stage: str, time_ns: int) -> None:
            if stage not in stages:
                stages[stage] = self._latency.labels(node_id, stage)
            stages[stage].observe(max(now_ns() - time_ns, 0) / SECOND_NS)

        def on_observations(scans: Observations) -> None:
            if len(scans.rows):
                aged("ingest", scans.rows["time_ns"].item(0))

        def on_contribution(scan: Contribution) -> None:
            aged("estimate" if scan.origin == node_id else "mesh", scan.time_ns)

        def on_entries(shared: Entries) -> None:
            for entry in shared.entries if shared.origin == node_id else ():
                # Old entries are sent again to a node that has missed them.
                fresh = entry.node_id == node_id and now_ns() - entry.time_ns < SECOND_NS
                if fresh and isinstance(entry, Notice) and entry.cause in ("raised", "escalated"):
                    packet = entry.threat.packet
                    aged("notice", packet.time_ns if packet else entry.time_ns)

        def on_status(status: SensorStatus) -> None:
            for sensor in status.sensors:
                self._scanned_ns[sensor.sensor_id] = sensor.scanned_ns or started_ns

        shell.tap(Observations, on_observations)
        shell.tap(Contribution, on_contribution)
        shell.tap(Tracks, lambda picture: aged("picture", picture.time_ns))
        shell.tap(Threats, lambda threats: aged("threat", threats.time_ns))
        shell.tap(Entries, on_entries)
        shell.tap(SensorStatus, on_status)

    def forget(self, shell: Shell) -> None:
        self._shells.remove(shell)

    def collect(self) -> Iterator[Metric]:
        families: dict[str, Metric] = {}
        for shell in self._shells:
            who = {"node": shell.place.node_id}
            samples = [(who, sample) for sample in self._sensors(shell)]
            for hosted in shell.services.values():
                own = who | {"service": hosted.name}
                samples += [(own, sample) for sample in _samples(shell, hosted)]
            for labels, (kind, key, value) in samples:
                name, more = _parse(key)
                if name not in families:
                    text = _HELP.get(name, f"The service's {name.replace('_', ' ')}.")
                    families[name] = Metric(f"vedette_{name}", text, kind)
                suffix = "_total" if kind == "counter" else ""
                families[name].add_sample(f"vedette_{name}{suffix}", more | labels, value)
        yield from families.values()

    def _sensors(self, shell: Shell) -> Iterator[tuple[str, str, float]]:
        site, now_ns = shell.place.site, shell.place.now_ns()
        for sensor in site.node(shell.place.node_id).sensors:
            if (scanned_ns := self._scanned_ns.get(sensor.id)) is not None:
                label = f"{{sensor={sensor.id}}}"
                yield "gauge", f"sensor_silent_s{label}", (now_ns - scanned_ns) / SECOND_NS
                yield (
                    "gauge",
                    f"sensor_silent_limit_s{label}",
                    site.alerts.silence_s(sensor.rate_hz),
                )


def _samples(shell: Shell, hosted: Hosted) -> Iterator[tuple[str, str, float]]:
    counts = Counter(hosted.counts)
    for part in (hosted.core, hosted.edge):
        counts.update(part.counts if part else ())
    yield "gauge", "ready", shell.ready.is_set()
    yield "gauge", "site_nodes", sum(not node.retired for node in shell.place.site.nodes)
    # Always there, so that the first drop shows as a rise.
    lost = sum(count for key, count in counts.items() if _LOSS.search(key.partition("{")[0]))
    yield "counter", "dropped", lost
    # A name made from data would otherwise grow Prometheus without limit.
    for key, count in islice(counts.items(), MAX_NAMES):
        yield "counter", key if "{" in key or key in _RENAMED else f"events{{event={key}}}", count
    for key, level in islice(hosted.core.gauges().items(), MAX_NAMES):
        yield "gauge", key, level


def _parse(key: str) -> tuple[str, dict[str, str]]:
    name, _, listed = key.removesuffix("}").partition("{")
    name = _RENAMED.get(name) or re.sub("_s$", "_seconds", name)
    return name, dict(re.findall(r"(\w+)=([^,]*)", listed))
