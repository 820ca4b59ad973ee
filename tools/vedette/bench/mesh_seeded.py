"""Random faults in virtual time, through every real core, and what must hold all the same.

A seed picks the mesh, the flights and the faults. Cuts, restarts and wrong clocks end at `CALM_S`;
loss, reordering and repeats never do.
"""

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from vedette.bench.fusion_outages import agreement
from vedette.bench.harness import Measure, Options
from vedette.bench.plots import write_table
from vedette.consensus_peer.core import Peer
from vedette.messages.alerts import (
    Action,
    AlertView,
    Fact,
    Learned,
    Notice,
    Reply,
    Request,
    Restored,
)
from vedette.messages.base import SECOND_NS, Message, Shared
from vedette.messages.fusion import Contribution
from vedette.messages.picture import Tracks
from vedette.record.store import Record, Vital
from vedette.runtime.core import Core
from vedette.services import PEER
from vedette.sim.clocks import HostClock
from vedette.sim.faults import Faults
from vedette.sim.replaying import replay
from vedette.sim.runner import Runner
from vedette.sim.scenario import Scenario
from vedette.sim.simulation import simulate

BROKER = "alert-broker"
FAULTS_FROM_S, CALM_S, END_S = 1, 12, 20
DRONES = 2
STEPS_S = (-70 * 86_400, -1, 0.05, 0.2, 3600)
TWICE = "nothing is applied twice"
CONVERGE = "nodes converge"
COVARIANCES = "covariances are valid"
ALERTS = "no alert is lost"
ACKS = "no acknowledgement is lost"
INVARIANTS = (TWICE, CONVERGE, COVARIANCES, ALERTS, ACKS)


class EchoingPeer(Peer):
    """Now and then it hears again a packet from up to several seconds ago."""

    def __init__(self, *given: Any) -> None:
        super().__init__(*given)
        self._echoes, self._luck = deque[tuple[Any, ...]](maxlen=500), Random(repr(given[1:]))

    def hear(self, now_ns: int, *packet: Any) -> Sequence[Message]:
        self._echoes.append(packet)
        out = super().hear(now_ns, *packet)
        if self._luck.random() < 0.05:
            return [*out, *super().hear(now_ns, *self._luck.choice(self._echoes))]
        return out


def _scenario(random: Random) -> Scenario:
    """The drones circle inside the zone throughout. The second comes during the faults."""
    targets = [
        {
            "id": f"drone-{index}",
            "azimuth_deg": [180 * index, 180 * index + 60],
            "range_m": 140 + 50 * index,
            "up_m": [50, 100],
            "start_s": index * random.uniform(FAULTS_FROM_S, CALM_S),
            "path": {"kind": "loiter", "speed_mps": [8, 16]},
        }
        for index in range(DRONES)
    ]
    ring = {
        "nodes": random.randint(3, 5),
        "jitter_deg": 10,
        "sensors": [{"kind": "camera", "rate_hz": 10}],
        "zones": [{"name": "core", "centre_m": [0, 0], "radius_m": 500}],
        "threat": {"response_nodes": 100},  # a rise in level would rightly undo an acknowledgement
    }
    scene = {"version": 1, "duration_s": END_S, "model": "plain", "ring": ring, "targets": targets}
    return Scenario.model_validate(scene)


def _faults(random: Random, node_ids: list[str]) -> Faults:
    def spell() -> dict[str, float]:
        from_s = random.uniform(FAULTS_FROM_S, CALM_S - 0.1)
        return {"from_s": from_s, "until_s": min(from_s + 10 ** random.uniform(-1, 1), CALM_S)}

    def some() -> range:
        return range(random.randint(0, 2))

    return Faults.model_validate(
        {
            "delay_ms": random.choice([2, 25, 60]),
            "jitter_ms": random.choice([0, 10, 80]),
            "loss": random.choice([0, 0.05, 0.1, 0.3]),
            "bursts": random.choice([None, None, {"share": 0.05, "mean_ms": 50}]),
            "clocks": [
                {"node": random.choice(node_ids), "offset_s": random.choice(STEPS_S), **spell()}
                for _ in range(random.randint(0, 1))
            ],
            "partitions": [
                {"nodes": random.sample(node_ids, random.randint(1, 2)), **spell()} for _ in some()
            ],
            "failures": [
                {"node": node, **spell()} for node in random.sample(node_ids, len(some()))
            ],
        }
    )


class _Watcher:
    """Keeps each node's record, stands in for an operator, and notes what the invariants need."""

    def __init__(self, runner: Runner, random: Random, faults: Faults) -> None:
        self._runner, self._random, self._clocks = runner, random, faults.clocks
        ids = self.node_ids = [node.id for node in runner.site.nodes]
        self.entries: dict[str, dict[str, Fact]] = {node_id: {} for node_id in ids}
        self.views: dict[str, dict[str, AlertView]] = {node_id: {} for node_id in ids}
        self.shared, self.pictures = list[tuple[Core | None, Shared]](), runner.record(Tracks)
        self._made_ns: dict[str, tuple[int, Fact]] = {}  # by true time, as clocks may be wrong
        self.acknowledged: list[AlertView] = []
        self._operator_id, self._act_ns = random.choice(ids), random.uniform(3, CALM_S) * SECOND_NS
        self._lives = {node_id: runner.core(node_id, BROKER) for node_id in ids}
        self._kept: dict[str, list[Vital]] = {node_id: [] for node_id in ids}
        self._skews_ns = dict.fromkeys(ids, 0)
        runner.tap(Message, self._note)

    def _note(self, now_ns: int, node_id: str, message: Message) -> None:
        runner, views = self._runner, self.views[node_id]
        if self._lives[node_id] is not (broker := runner.core(node_id, BROKER)):
            self._lives[node_id] = broker
            runner.inject(now_ns, node_id, self._restore(now_ns, node_id), to=BROKER)
        if isinstance(message, Vital):
            self._kept[node_id].append(message)
        match message:
            case Shared() if message.origin != node_id:
                self.shared.append((runner.core(node_id, PEER), message))
            case Learned():
                self.entries[node_id] |= {entry.key: entry for entry in message.entries}
                for entry in message.entries:
                    self._made_ns.setdefault(entry.key, (now_ns, entry))
            case AlertView():
                views[message.alert_id] = message
            case Reply():
                self.acknowledged += message.alerts
            case Tracks() if node_id == self._operator_id and now_ns > self._act_ns:
                if not self.acknowledged and (warnings := self.warnings(node_id)):
                    ack = Request(verb="ack", alert_id=self._random.choice(warnings).alert_id)
                    runner.inject(now_ns, node_id, ack, to=BROKER)

    def _restore(self, now_ns: int, node_id: str) -> Restored:
        """A new life gets what the real record gives it, by the clock that it now has."""
        clock = HostClock(error for error in self._clocks if error.node == node_id)
        was_ns, self._skews_ns[node_id] = self._skews_ns[node_id], clock.offset_ns(now_ns)
        with (
            TemporaryDirectory() as folder,
            closing(Record(Path(folder, node_id), write=True)) as record,
        ):
            record.write(self._kept[node_id], ())
            record.note_running(now_ns + was_ns)
            record.note_running(own_ns := now_ns + self._skews_ns[node_id])
            return record.restore(own_ns)

    def warnings(self, node_id: str) -> list[AlertView]:
        return [view for view in self.views[node_id].values() if view.level == "warning"]

    def outlived(self) -> bool:
        """The acknowledged alert lost its track: for good, or so long that it was raised again."""
        view = self.views[self._operator_id][self.acknowledged[0].alert_id]
        again = any(isinstance(e, Notice) and e.spell for _, e in self._made_ns.values())
        return again or view.level == "cleared" or (view.is_open and bool(view.unseen))

    def known_to_all(self, kind: type[Notice | Action]) -> bool:
        """Every such entry that any node made by two seconds before the end."""
        made = {
            key
            for key, (at_ns, entry) in self._made_ns.items()
            if isinstance(entry, kind) and at_ns < (END_S - 2) * SECOND_NS
        }
        return bool(made) and all(made <= entries.keys() for entries in self.entries.values())


def _identity(message: Shared) -> object:
    """Messages pass as objects, but a scan whose time has been corrected is a copy."""
    return (
        (message.sensor_id, message.rows.tobytes())
        if isinstance(message, Contribution)
        else id(message)
    )


def _valid(covariances: Any) -> bool:
    symmetric = np.allclose(covariances, covariances.transpose(0, 2, 1), atol=1e-6)
    return bool(symmetric and np.linalg.eigvalsh(covariances).min() > 0)


def broken(seed: int, cores: Mapping[str, type[Core]] | None = None) -> list[str]:
    """The invariants that this seed breaks."""
    random, watchers = Random(seed), list[_Watcher]()
    made = simulate(_scenario(random), seed=seed)
    faults = _faults(random, [node.id for node in made.site.nodes])
    tracks = replay(
        made.site,
        made.observations,
        faults=faults,
        seed=seed,
        cores={PEER: EchoingPeer, **(cores or {})},
        watch=lambda runner: watchers.append(_Watcher(runner, random, faults)),
    ).tracks
    [seen] = watchers
    shown = [[view for view in seen.warnings(n) if not view.unseen] for n in seen.node_ids]
    held = {
        TWICE: len({(id(peer), _identity(message)) for peer, message in seen.shared})
        == len(seen.shared),
        # Under loss, nodes differ for moments while news crosses the mesh.
        CONVERGE: agreement(tracks, END_S - 3, END_S).mean() >= 0.5,
        COVARIANCES: _valid(np.concatenate([p.tracks["covariance"] for _, _, p in seen.pictures])),
        ALERTS: seen.known_to_all(Notice) and all(len(views) >= DRONES for views in shown),
        ACKS: seen.known_to_all(Action)
        and (seen.outlived() or all(any(v.status == "acknowledged" for v in vs) for vs in shown)),
    }
    return [name for name in INVARIANTS if not held[name]]


def run(options: Options) -> Iterator[Measure]:
    count = 2000 if options.full else 20
    failed = {seed: names for seed in range(count) if (names := broken(seed))}
    totals = Counter(name for names in failed.values() for name in names)
    rows = []
    for name in INVARIANTS:
        seeds = [str(seed) for seed, names in failed.items() if name in names]
        rows.append([name, count, totals[name], " ".join(seeds[:20])])
        yield Measure.at_most(f"{name}: seeds of {count} that break it", totals[name], "", 0)
    write_table(options.out_dir / "mesh-seeded.md", ["invariant", "seeds", "broken", "by"], rows)
