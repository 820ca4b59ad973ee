"""A scout's real packets over a modelled radio, and what a flood of sightings costs an alert."""

from collections.abc import Iterator
from heapq import heappop, heappush
from random import Random
from typing import NamedTuple

import numpy as np
import zmq

from vedette.bench.harness import Measure, Options
from vedette.bench.mesh_link import Radio, Way
from vedette.bench.risk_rig import START_NS, make_reports
from vedette.messages.base import SECOND_NS
from vedette.risk_map_aggregator.local import Reported
from vedette.scouting.courier import Courier
from vedette.scouting.packets import MAX_BATCH, UDP_IP_BYTES, Channel
from vedette.scouting.spool import Spool
from vedette.services import ESTIMATOR, INGEST, PEER, RISK
from vedette.sim import replay, simulate
from vedette.sim.faults import Faults
from vedette.sim.runner import Runner
from vedette.site.risk import RiskMap, Scout


class Carried(NamedTuple):
    lost: int
    delays_s: list[float]
    bytes_each: float  # sent by the scout, with repeats and IP


def channels() -> tuple[Channel, Channel]:
    """A scout's, and its node's."""
    (scout_public, scout_secret), (node_public, node_secret) = (zmq.curve_keypair() for _ in "ab")
    return Channel("uav", scout_secret, node_public), Channel("uav", node_secret, scout_public)


def carry(outage_s: float, seed: int, seconds: int, rate_hz: int = 2) -> Carried:
    """At 2 kbit/s, down half the time. A packet needs the link up as it starts and ends."""
    rng = np.random.default_rng(seed)
    turns_s = rng.exponential(outage_s, round(20 * seconds / outage_s) + 100).cumsum()
    up, down = (Way(Radio(delay_ms=100, kbit_per_s=2), Random(seed)) for _ in "ab")
    own, node = channels()
    courier, count = Courier(Spool(":memory:"), [own], 2), seconds * rate_hz
    reports = make_reports(np.arange(count) / rate_hz, 0, 0, 0, rng.random(count) < 0.01)
    events: list[tuple[float, int, bytes]] = [
        (index / rate_hz, index, b"") for index in range(count)
    ]
    came_s: dict[int, float] = {}

    def transmit(now_s: float, way: Way, datagram: bytes) -> None:
        at_s = way.arrival_s(now_s, len(datagram) + UDP_IP_BYTES)
        if at_s is not None and not (np.searchsorted(turns_s, [now_s, at_s]) % 2).any():
            heappush(events, (at_s, -1 if way is up else -2, datagram))

    now_s = 0.0
    while (events or courier.spool.count) and now_s < 10 * seconds:
        due_s = courier.due_s()
        if due_s is not None and (not events or due_s < events[0][0]):
            transmit(now_s := max(now_s, due_s), up, courier.send(now_s)[1])
            continue
        now_s, what, datagram = heappop(events)
        if what >= 0:
            courier.add(now_s, reports[what : what + 1])
        elif what == -1:
            token, batch = node.open_batch(datagram)
            for time_ns in batch["time_ns"].tolist():
                came_s.setdefault(time_ns, now_s)
            transmit(now_s, down, node.seal_receipt(token, {}))
        else:
            courier.hear(now_s, 0, datagram)
    delays_s = [at_s - (time_ns - START_NS) / SECOND_NS for time_ns, at_s in came_s.items()]
    lost = len(set(reports["time_ns"].tolist()) - came_s.keys())
    return Carried(lost, delays_s, courier.counts["bytes_sent"] / count)


def weak_link(options: Options) -> Iterator[Measure]:
    _, datagram = channels()[0].seal_batch(make_reports(np.arange(MAX_BATCH), 0, 0, 0, 0))
    each = (len(datagram) + UDP_IP_BYTES) / MAX_BATCH
    yield Measure.at_most("a sighting in a full batch, with the seal, UDP and IP", each, "B", 24)
    for outage_s in (5, 30, 300):
        carried = carry(outage_s, outage_s, 36_000 if options.full else 3600)
        name = f"2 kbit/s, down half the time in spells of {outage_s} s: lost"
        yield Measure.at_most(name, carried.lost, "", 0)
        yield Measure("  median delay", float(np.median(carried.delays_s)), "s")
        yield Measure("  longest delay", max(carried.delays_s), "s")
        yield Measure("  sent for each, with repeats", carried.bytes_each, "B")


def warned_s(seed: int, scouts: int, kbps: float | None, *, stated: bool = False) -> float:
    """When the last node warns of the built-in S-turn, while each scout reports once a second."""
    simulated = simulate("s-turn", seed=seed)
    listed = tuple(Scout(id=f"s{index}") for index in range(scouts))
    risk_map = RiskMap(extent_m=(-1000, -1000, 1000, 1000)) if scouts else None
    limit = {"link_kbps": kbps if stated else None}
    nodes = tuple(node.model_copy(update=limit) for node in simulated.site.nodes)
    site = simulated.site.model_copy(
        update={"risk_map": risk_map, "scouts": listed, "nodes": nodes}
    )
    rng = np.random.default_rng(seed)

    def report(runner: Runner) -> None:
        for ticket in range(2 * scouts):
            at_ns = runner.now_ns + ticket * 5 * SECOND_NS // scouts
            east_m, north_m = rng.uniform(-999, 999, (2, 5))
            reports = make_reports(np.zeros(5), ticket % scouts, east_m, north_m, 0)
            reports["time_ns"] = at_ns - np.arange(5) * SECOND_NS
            runner.inject(
                at_ns, site.nodes[0].id, Reported(ticket=ticket, reports=reports), to=RISK
            )

    services = [PEER, INGEST, ESTIMATOR, "threat-assessor", "alert-broker", RISK]
    faults, until_ns = Faults(kbps=kbps), 8 * SECOND_NS
    replayed = replay(
        site,
        simulated.observations,
        faults=faults,
        services=services,
        until_ns=until_ns,
        watch=report,
    )
    first_ns = dict.fromkeys(site.neighbours, until_ns)
    for change in replayed.alerts:
        if change.level in ("warning", "response") and change.track_id:
            first_ns[change.node_id] = min(first_ns[change.node_id], change.time_ns)
    return max(first_ns.values()) / SECOND_NS


def alerts_under_sightings(options: Options) -> Iterator[Measure]:
    for links, kbps, stated, seeds in (
        ("fast links", None, False, 2),
        ("64 kbit/s, stated", 64, True, 8),
        ("64 kbit/s, not stated", 64, False, 8),
    ):
        later_s = [
            warned_s(seed, 100, kbps, stated=stated) - warned_s(seed, 0, kbps, stated=stated)
            for seed in range(seeds * (4 if options.full else 1))
        ]
        yield Measure(f"100 scouts delay the last warning: {links}", float(np.mean(later_s)), "s")
        yield Measure("  median", float(np.median(later_s)), "s")
        yield Measure("  worst", max(later_s), "s")
