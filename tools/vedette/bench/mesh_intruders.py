"""What must not get into a node. It is all sent to n1 of the bench's own rig, from n1's own host.

Each forgery is a packet that n1 would publish, but for the one thing that is wrong with it.
"""

import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import NamedTuple

import msgpack
import zmq

from vedette.bench.harness import Measure, Options
from vedette.bench.mesh_drones import Drones
from vedette.bench.mesh_latency import SETTLE_S, TRIALS, cell, percentile_ms, within
from vedette.bench.mesh_link import Radio
from vedette.bench.mesh_rig import PORT, Rig, make_site, running
from vedette.bench.plots import write_table
from vedette.bench.waiting import wait_for
from vedette.consensus_peer import frames
from vedette.consensus_peer.datagrams import Sealer
from vedette.keys import read_public, read_secret, replace_key
from vedette.messages.fusion import Contribution, TrackEnds
from vedette.services import PEER
from vedette.wire import WireError

FLOOD_PER_S, MAX_FLOOD_S = 5000, 60
_BURST = 25
_MARK = 2**62 + 1  # the label of no track
_ETHERTYPE_IP, _UDP_PAYLOAD_AT = 0x0800, 28


class Intrusion(NamedTuple):
    send: Callable[[], AbstractContextManager[None]]  # its connection lasts while this is open
    event: str  # that n1 must count
    least: int = 1


class Intruder:
    """The rig's links must be lossy, or no data would go as datagrams for it to record."""

    def __init__(self, rig: Rig, drones: Drones) -> None:
        self._rig, self._host, self._keys = rig, rig.hosts["n1"], rig.site_path.parent
        self.flooded = 0
        self._target = self._host.address, PORT
        self._udp = rig.stack.enter_context(self._host.call(socket.socket, type=socket.SOCK_DGRAM))
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        rig.stack.callback(self._context.destroy, 0)
        self._ends = rig.listen("n1", PEER, TrackEnds)
        self._scans = rig.listen("n1", PEER, Contribution)
        rig.wait_for_listeners()
        revoked = self._replace_key()
        self._member = read_secret(self._keys, "n0")
        beat, recorded = self._record(drones)
        self._epoch = beat.your_epoch
        ends = TrackEnds(origin="n0", ghosts=(_MARK,))
        self._forged = frames.make_data(0, beat.epoch, 2**40, ends).packet
        whole, stranger = self._seal(self._member), zmq.curve_keypair()[1]
        self._altered = whole[:-1] + bytes([whole[-1] ^ 1])
        padding = bytes(frames.MAX_PACKET_BYTES + 2**10)  # as a field that a later version added
        oversized = msgpack.packb([*msgpack.unpackb(self._forged), padding])
        self.intrusions = {
            "a stranger's key, by TCP": Intrusion(lambda: self._dial(stranger), "strangers"),
            "a stranger's key, by datagram": self._datagrams([self._seal(stranger)] * _BURST),
            "a revoked key, by TCP": Intrusion(lambda: self._dial(revoked), "strangers"),
            "a revoked key, by datagram": self._datagrams([self._seal(revoked)] * _BURST),
            "a replayed datagram": self._datagrams((recorded * _BURST)[:_BURST], "duplicates"),
            "an altered datagram": self._datagrams([self._altered] * _BURST),
            "an oversized frame": Intrusion(
                lambda: self._dial(self._member, oversized), "oversized"
            ),
        }

    def attempt(self, name: str, wait_s: float = 3) -> tuple[int, int]:
        """How much n1 counted, and how much has got in."""
        send, event, least = self.intrusions[name]
        before = self._rig.metrics("n1")[event]
        with send(), suppress(TimeoutError):
            wait_for(lambda: self._rig.metrics("n1")[event] >= before + least, seconds=wait_s)
        return round(self._rig.metrics("n1")[event] - before), self.got_in()

    def got_in(self) -> int:
        """Forgeries that n1 has published, and scans that it has published twice."""
        scans = Counter((scan.origin, scan.time_ns) for _, scan in self._scans[:])
        forged = sum(_MARK in ends.ghosts for _, ends in self._ends[:])
        return forged + scans.total() - len(scans)

    def prove_forgery(self) -> None:
        """Under a member's key it must get in, or keeping it out has shown nothing."""
        before = self.got_in()

        def got_in() -> bool:
            self._udp.sendto(self._seal(self._member), self._target)  # a full buffer may drop one
            return self.got_in() > before

        wait_for(got_in, self._rig.check_alive)

    @contextmanager
    def flooding(self) -> Iterator[None]:
        """Datagrams that each cost n1 a decryption; and one after another, each intrusion."""
        over, deadline_s = threading.Event(), time.monotonic() + MAX_FLOOD_S

        def flood() -> None:
            due_s = time.monotonic()
            while due_s < deadline_s and not over.wait(due_s - time.monotonic()):
                for _ in range(_BURST):
                    self._udp.sendto(self._altered, self._target)
                self.flooded += _BURST
                due_s += _BURST / FLOOD_PER_S

        def intrude() -> None:
            for intrusion in list(self.intrusions.values()) * MAX_FLOOD_S:
                with intrusion.send():
                    if over.wait(0.6) or time.monotonic() > deadline_s:
                        return

        threads = [threading.Thread(target=work) for work in (flood, intrude)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            over.set()
            for thread in threads:
                thread.join()

    def _replace_key(self) -> bytes:
        """Gives n0 a new key while the mesh runs, and returns the old one."""
        old = read_secret(self._keys, "n0")
        replace_key(self._keys, "n0")
        for node_id in ("n0", "n1"):
            wait_for(partial(self._has_changed_keys, node_id), self._rig.check_alive)
        for node_id in self._rig.hosts:
            self._rig.wait_for_links(node_id)
        return old

    def _has_changed_keys(self, node_id: str) -> bool:
        return self._rig.metrics(node_id)["key_changes"] > 0

    def _record(self, drones: Drones) -> tuple[frames.Beat, list[bytes]]:
        """One of n0's beats, and some of its datagrams of data, as they reach n1."""
        opener = Sealer(1, read_secret(self._keys, "n1"), {0: read_public(self._keys, "n0")})
        beats, data = [], []
        kind = socket.AF_PACKET, socket.SOCK_DGRAM
        with self._host.call(socket.socket, *kind) as tap:
            tap.bind((self._rig.hosts["n0"].device, _ETHERTYPE_IP))
            tap.setblocking(False)

            def enough() -> bool:
                drones.fly("n0", 1)
                with suppress(BlockingIOError):
                    while datagram := tap.recv(2048)[_UDP_PAYLOAD_AT:] or b"-":
                        with suppress(WireError):
                            opened = opener.open(datagram)
                            frame = opened and frames.decode(opened.packet)
                            if isinstance(frame, frames.Beat):
                                beats.append(frame)
                            elif frame and isinstance(frame.message, Contribution):
                                data.append(datagram)
                return bool(beats and data)

            wait_for(enough, self._rig.check_alive)
        return beats[-1], data

    def _seal(self, secret: bytes) -> bytes:
        sealer = Sealer(0, secret, {1: read_public(self._keys, "n1")})
        return sealer.seal(1, self._epoch, self._forged)[0]

    def _datagrams(self, datagrams: list[bytes], event: str = "bad_datagrams") -> Intrusion:
        @contextmanager
        def send() -> Iterator[None]:
            for datagram in datagrams:
                self._udp.sendto(datagram, self._target)
            yield

        return Intrusion(send, event, len(datagrams))

    @contextmanager
    def _dial(self, secret: bytes, packet: bytes = b"") -> Iterator[None]:
        with self._host.call(self._context.socket, zmq.DEALER) as dealer:
            dealer.linger = 0
            dealer.curve_serverkey = read_public(self._keys, "n1")
            dealer.curve_secretkey, dealer.curve_publickey = secret, zmq.curve_public(secret)
            dealer.connect(f"tcp://{self._host.address}:{PORT}")
            with suppress(zmq.Again):  # it has been refused already
                dealer.send(packet or self._forged, zmq.DONTWAIT)
            yield


def run(options: Options) -> Iterator[Measure]:
    """n1 is the relay between the sensor and the far node, at 10% loss."""
    rows: list[list[object]] = []
    with running(make_site(3), options.work_dir / "intruders") as rig:
        rig.set_links(Radio(loss=0.1))
        drones = Drones(rig)
        intruder = Intruder(rig, drones)
        for name, (_, event, least) in intruder.intrusions.items():
            counted, got_in = intruder.attempt(name)
            rows.append([name, least, f"{counted} `{event}`", got_in])
            yield Measure.at_least(f"{name}: counted", counted, "", least)
        time.sleep(SETTLE_S)
        calm_ms = drones.delays_ms(drones.fly("n0", TRIALS // 2), "n2")
        before = rig.metrics("n1")["bad_datagrams"]
        with intruder.flooding():
            flooded_ms = drones.delays_ms(drones.fly("n0", TRIALS), "n2")
        counted, got_in = round(rig.metrics("n1")["bad_datagrams"] - before), intruder.got_in()
        intruder.prove_forgery()
    sent = intruder.flooded
    rows.append(["a flood, with all of those besides", sent, f"{counted} `bad_datagrams`", got_in])
    write_table(options.out_dir / "mesh-intruders.md", ["what", "sent", "counted", "got in"], rows)
    cells = [
        [name, len(each), *(cell(each, p) for p in (50, 95)), within(each, 500)]
        for name, each in (("calm", calm_ms), ("the relay is flooded", flooded_ms))
    ]
    header = ["10% loss, two hops", "trials", "median ms", "95th", "% within 500 ms"]
    write_table(options.out_dir / "mesh-flood.md", header, cells)
    name = f"a flood of {FLOOD_PER_S:,} a second"
    later_ms = percentile_ms(flooded_ms, 50) - percentile_ms(calm_ms, 50)
    yield Measure.at_least(f"{name}: counted", 100 * counted / sent, "%", 95)
    yield Measure.at_most(f"{name}: the median warning is later by", later_ms, "ms", 5)
    yield Measure.at_least(f"{name}: within 500 ms", within(flooded_ms, 500), "%", 99.5)
    yield Measure.at_most("all intrusions: packets that got in", got_in, "", 0)
