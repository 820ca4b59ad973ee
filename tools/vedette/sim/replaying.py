"""Recorded observations through the whole mesh, in virtual time."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal

import numpy as np

from vedette.errors import InputError
from vedette.export.replayable import export_version, without_offsets
from vedette.messages.alerts import AlertChange
from vedette.messages.base import SECOND_NS
from vedette.messages.picture import Tracks
from vedette.runtime.core import Core
from vedette.sensor_ingest.stream import deliveries, span_ns
from vedette.services import ESTIMATOR, PEER, RISK, SERVICES
from vedette.sim.faults import Faults, load_faults
from vedette.sim.runner import Runner
from vedette.site.load import load_site
from vedette.site.mesh import Node
from vedette.site.model import Site
from vedette.tables.alerts import write_alerts
from vedette.tables.observations import Recording, read_observations
from vedette.tables.paths import STEP_NS, Paths, TrackLog, write_tracks
from vedette.tables.table import Tally

Fusion = Literal["relay", "rounds", "intersection", "central"]

SUMMARY_VERSION = 1
# The other two add to no table.
REPLAYED = tuple(name for name in SERVICES if name not in (RISK, "console"))
_INTERSECTION = "vedette.sim.intersection:IntersectionEstimator"
_CENTRAL_BATCH_NS = STEP_NS // 2
_WARM_UP_NS = SECOND_NS  # the mesh is up before the first observation, as it would be on a site
_LINGER_NS = 300 * SECOND_NS  # into a silence, by when tracks and their alerts have ended
_AFRESH = "Reports resume after a long silence, so replay starts this node afresh."


@dataclass(frozen=True)
class Replayed:
    site: Site  # as it ran: under `central`, with one node
    tracks: Paths
    alerts: list[AlertChange]
    summary: dict[str, Any]
    span_ns: tuple[int, int]
    tally: Tally

    def write(self, out_dir: Path | str) -> None:
        from vedette.report.page import write_report

        out, summary = open_folder(out_dir), self.summary
        write_tracks(out / "tracks.csv", self.tracks, self.site.origin.frame)
        write_alerts(out / "alerts.csv", self.alerts)
        (out / "summary.json").write_text(f"{json.dumps(summary, indent=2)}\n", encoding="utf-8")
        counts: Counter[str] = Counter()
        for node in summary["counts"].values():
            for service, named in node.items():
                counts.update({f"{service}: {name}": count for name, count in named.items()})
        settings = {
            "Fusion": summary["fusion"],
            "Delay a hop": f"{summary['faults']['delay_ms']:g} ms",
            "Loss a hop": f"{summary['faults']['loss'] * 100:g}%",
            "Seed": summary["seed"],
            "Busiest link": f"{summary['link_bytes_per_s'] / 1000:.1f} KB/s",
        }
        write_report(
            out / "report.html",
            self.site,
            self.tracks,
            self.alerts,
            span_ns=self.span_ns,
            tally=self.tally,
            counts=counts,
            settings=settings,
        )


def open_folder(out_dir: Path | str) -> Path:
    """An export's files have the same names as a replay's, and cannot be made again."""
    out = Path(out_dir)
    if export_version(out):
        raise InputError(f"{out}: this holds an export, which would be lost; choose another folder")
    out.mkdir(parents=True, exist_ok=True)
    return out


def replay(
    site: Site | Path | str,
    observations: Recording | Path | str,
    out_dir: Path | str | None = None,
    *,
    fusion: Fusion | None = None,
    delay_ms: float | None = None,
    loss: float | None = None,
    seed: int = 0,
    faults: Faults | Path | str | None = None,
    services: Collection[str] = REPLAYED,
    cores: Mapping[str, type[Core]] | None = None,
    until_ns: int | None = None,
    watch: Callable[[Runner], object] | None = None,
    progress: Callable[[float], object] | None = None,
) -> Replayed:
    """Writes the outputs only if given `out_dir`.

    `fusion` defaults to the site's. `delay_ms` and `loss` override those of `faults`. Only the
    named `services` run, and `cores` puts other classes in place of theirs. The run ends with the
    last observation, or at `until_ns`. `watch` gets the runner first, to tap or inject messages,
    and `progress` gets the share that is done.
    """
    site = site if isinstance(site, Site) else load_site(site)
    faults = load_faults(site, faults, delay_ms, loss)
    recording = observations
    if not isinstance(recording, Recording):
        recording = read_observations(recording, site)
    if recording.tally.source and export_version(Path(recording.tally.source).parent) == 1:
        site = without_offsets(site)
    fusion = fusion or site.tracking.fusion
    if fusion == "central":
        faults = Faults(delay_ms=0)
    site = _site_under(fusion, site)
    chosen = _cores(fusion, services, cores or {})
    if faults.misassociation and ESTIMATOR in chosen:
        from vedette.sim.misassociation import misassociating

        if fusion != "relay":
            raise InputError(f"faults: misassociation needs relay; {fusion} sends no associations")
        chosen[ESTIMATOR] = misassociating(faults.misassociation, seed, chosen[ESTIMATOR])

    first_ns, last_ns = span_ns(recording, site)
    start_ns = first_ns // STEP_NS * STEP_NS - _WARM_UP_NS
    end_ns = -(-last_ns // STEP_NS) * STEP_NS if until_ns is None else until_ns
    runner = Runner(site, chosen, faults=faults, seed=seed, start_ns=start_ns)
    runner.play(deliveries(recording, site, batch_ns=_CENTRAL_BATCH_NS * (fusion == "central")))
    changes: list[AlertChange] = []
    runner.tap(AlertChange, lambda _at_ns, _node_id, change: changes.append(change))
    if watch is not None:
        watch(runner)
    tracks, skipped_ns = _run(runner, end_ns, changes, progress)

    run_s = (end_ns - start_ns - skipped_ns) / SECOND_NS
    rates = {f"{a} > {b}": round(sent / run_s, 1) for (a, b), sent in runner.link_bytes().items()}
    tally = recording.tally
    summary = {
        "version": SUMMARY_VERSION,
        "fusion": fusion,
        "seed": seed,
        "faults": faults.model_dump(mode="json", exclude_none=True),
        "from_s": first_ns / SECOND_NS,
        "until_s": end_ns / SECOND_NS,
        "skipped_s": skipped_ns / SECOND_NS,
        "observations": {
            "read": tally.read,
            "rejected": tally.rejected,
            "repeated": tally.repeated,
            "reasons": tally.reasons,
        },
        "tracks": _lasting(tracks),
        "alerts": len({change.alert_id for change in changes}),
        "link_bytes_per_s": max(rates.values(), default=0.0),
        "links_bytes_per_s": rates,
        "counts": runner.counts(),
    }
    replayed = Replayed(site, tracks, changes, summary, (first_ns, end_ns), tally)
    if out_dir is not None:
        replayed.write(out_dir)
    return replayed


def _site_under(fusion: Fusion, site: Site) -> Site:
    fields = {name: getattr(site, name) for name in Site.model_fields}
    sharing = "rounds" if fusion in ("rounds", "intersection") else "relay"
    fields["tracking"] = site.tracking.model_copy(update={"fusion": sharing})
    if fusion == "central":
        fields["nodes"] = (Node(id="central", sensors=site.sensors),)
    return Site.model_construct(**fields)  # a copy would keep what was cached of the old nodes


def _cores(
    fusion: Fusion, services: Collection[str], given: Mapping[str, type[Core]]
) -> dict[str, type[Core]]:
    if unknown := {*services, *given} - SERVICES.keys():
        raise ValueError(f"no service is called {min(unknown)!r}")
    if fusion == "intersection" and ESTIMATOR not in given:
        given = {**given, ESTIMATOR: resolve_name(_INTERSECTION)}
    names = [n for n in SERVICES if n in services and not (n == PEER and fusion == "central")]
    return {name: given.get(name) or SERVICES[name].load_core() for name in names}


def _run(
    runner: Runner,
    end_ns: int,
    changes: list[AlertChange],
    progress: Callable[[float], object] | None,
) -> tuple[Paths, int]:
    """Takes each node's last word on every tenth of a second, and asks if it would say none.

    Also returns the time that it skipped.
    """
    start_ns, node_ids = runner.now_ns, [node.id for node in runner.site.nodes]
    log, said = TrackLog(node_ids), dict[tuple[str, int], Tracks]()
    ticks_on_steps = runner.site.tracking.publish_hz % 10 == 0

    def note(now_ns: int, node_id: str, packet: Tracks) -> None:
        said[node_id, packet.time_ns] = packet

    if ticks_on_steps:
        runner.tap(Tracks, note)
    stride_ns = 10 * STEP_NS if ticks_on_steps else STEP_NS
    now_ns, skipped_ns = start_ns, 0
    while True:
        runner.run(now_ns)
        for node_id in () if ticks_on_steps else node_ids:
            estimator: Any = runner.core(node_id, ESTIMATOR)
            if estimator is not None:
                note(now_ns, node_id, estimator.picture(now_ns))
        for (node_id, _), packet in said.items():
            log.add(node_id, packet)
        said.clear()
        if progress is not None:
            progress((now_ns - start_ns) / (end_ns - start_ns))
        if now_ns >= end_ns:
            return log.paths(), skipped_ns
        skipped_ns += _skip_silence(runner, end_ns, changes)
        now_ns = min(runner.now_ns + stride_ns, end_ns)


def _skip_silence(runner: Runner, end_ns: int, changes: list[AlertChange]) -> int:
    """Leaps over the rest of a long silence, so that a replay's cost follows its rows."""
    now_ns, (last_ns, next_ns) = runner.now_ns, runner.silence_ns()
    resume_ns = min(next_ns, end_ns) // STEP_NS * STEP_NS - _WARM_UP_NS
    if now_ns < last_ns + _LINGER_NS or resume_ns < now_ns + _WARM_UP_NS:
        return 0
    newest = {(change.node_id, change.alert_id): change for change in changes}
    ended = {"time_ns": resume_ns, "level": "cleared", "reason": _AFRESH}
    changes += [
        change.model_copy(update=ended)
        for change in newest.values()
        if change.level not in ("cleared", "superseded")
    ]
    runner.skip(resume_ns)
    return resume_ns - now_ns


def _lasting(tracks: Paths) -> int:
    """Counts ids, less those that nodes gave up as soon as they had heard of each other's."""
    first_ns, last_ns = np.full(len(tracks.names), 2**62), np.full(len(tracks.names), -(2**62))
    np.minimum.at(first_ns, tracks.name, tracks.time_ns)
    np.maximum.at(last_ns, tracks.name, tracks.time_ns)
    return int((last_ns - first_ns >= 3 * STEP_NS).sum())
