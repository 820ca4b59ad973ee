"""One neighbour: whether it is there, how lossy the way to it is, and what it asks of us."""

from vedette.consensus_peer.frames import MAX_COPIED_BYTES, Beat, Data, Holes, Route
from vedette.consensus_peer.pacer import Pacer
from vedette.consensus_peer.throttle import Throttle
from vedette.messages.base import SECOND_NS

# Above each measured loss, in thousandths, a packet gets one more datagram copy.
_COPY_STEPS_PERMILLE = (3, 20, 50)
_LOSS_MEMORY = 0.98  # of each beat; about five seconds
_TCP_RECOVERY_NS = 1_500_000_000  # after a cut, datagrams get through this much sooner
_ROOMY_BYTES_PER_S = 20_000
_TRIP_AGEING_US = 200  # a beat; so that a clock that drifts is measured afresh
_CLOCK_NOISE_US = 10_000
_THINNING_LASTS_NS, _THINNING_OVER_NS = 2 * SECOND_NS, 10 * SECOND_NS


class Link:
    def __init__(self, node: int, throttle: Throttle) -> None:
        self.node = node
        self.throttle = throttle
        self.pacer = Pacer()
        self.heard_bytes = 0
        self._thinning_since_ns: int | None = None
        self.owed_skips: list[tuple[int, Holes]] = []
        self.told_skips: dict[tuple[int, tuple[int, int]], int] = {}  # when; still on their way
        self.up = False
        self.heard_ns = self._up_ns = 0
        self.beat: Beat | None = None  # its newest
        self.beat_ns = 0
        self.answered_ns = -(2**63)
        self._stamp_us = -(2**62)
        self.round_trip_us = 0
        self.clock_offset_us = 0  # its clock, less ours
        self.reported_offset_ms = 0
        self._best_trip_us = 0  # of the beat that gave that offset

        self.probes_sent = 0
        self._probes_due = self._probes_heard = 0.0
        self._probes_since_beat = 0
        self._beats_without_probe = 10

        self.wanted_since_ns: dict[int, int] = {}  # by stream
        self.repeats: dict[tuple[int, int], tuple[int, int]] = {}  # when last sent, and how often
        self.owed_states: set[int] = set()
        self.route = Route(node, 0, True, 0)

    def stamp_us(self, now_ns: int) -> int:
        """The time, made to rise with every beat."""
        self._stamp_us = max(self._stamp_us + 1, now_ns // 1000)
        return self._stamp_us

    def is_news(self, beat: Beat) -> bool:
        """False for a copy or a replay: a new epoch must echo a stamp that we sent lately."""
        last = self.beat
        if last is None:
            return True
        if beat.epoch == last.epoch:
            return beat.stamp_us > last.stamp_us
        return beat.echo_us > last.echo_us

    def take(self, now_ns: int, beat: Beat) -> None:
        last = self.beat
        if self.up and last is not None and last.epoch == beat.epoch:  # an outage is not loss
            self._probes_due = self._probes_due * _LOSS_MEMORY + beat.probes - last.probes
            self._probes_heard = self._probes_heard * _LOSS_MEMORY + self._probes_since_beat
        else:
            self._up_ns, self._best_trip_us, self.pacer = now_ns, 2**62, Pacer()
        self._beats_without_probe += 1
        self._probes_since_beat = 0
        self.beat, self.beat_ns, self.heard_ns = beat, now_ns, now_ns
        now_us = now_ns // 1000
        if (trip_us := now_us - beat.echo_us - beat.held_us) < -_CLOCK_NOISE_US // 10:
            return  # a clock has stepped meanwhile
        self.round_trip_us = trip_us = max(trip_us, 0)
        self.throttle.note(beat.stamp_us - beat.held_us - beat.echo_us, trip_us)
        # As in NTP, a sample is wrong by at most half its round trip, so the quickest is kept.
        offset_us = beat.stamp_us + trip_us // 2 - now_us
        self._best_trip_us += _TRIP_AGEING_US
        if trip_us <= self._best_trip_us or abs(offset_us - self.clock_offset_us) > trip_us // 2:
            self.clock_offset_us, self._best_trip_us = offset_us, trip_us

    @property
    def queue_us(self) -> int:
        """How much longer the last round trip took than the quickest."""
        return self.round_trip_us - self._best_trip_us

    def revise_offset(self) -> bool:
        """Changes the offset that all nodes are told, but only if no delay can explain it."""
        error_us = abs(self.clock_offset_us - 1000 * self.reported_offset_ms)
        if error_us <= _CLOCK_NOISE_US + self._best_trip_us // 2:
            return False
        small = abs(self.clock_offset_us) <= _CLOCK_NOISE_US // 2
        self.reported_offset_ms = 0 if small else round(self.clock_offset_us / 1000)
        return True

    def count_probe(self) -> None:
        self._probes_since_beat += 1
        self._beats_without_probe = 0

    def loss_permille(self) -> int | None:
        """Of its datagrams on their way here. None if they are blocked."""
        if self._beats_without_probe >= 10:
            self._probes_due = self._probes_heard = 0.0
            return None
        if self._probes_heard >= self._probes_due:
            return 0
        return round(1000 * (1 - self._probes_heard / self._probes_due))

    def loss(self) -> float:
        return (self.loss_permille() or 0) / 1000

    def is_thinning(self, now_ns: int) -> bool:
        """Call once a second. True once it has gone on a while; a pause is not yet its end."""
        budget = self.throttle.budget
        if budget is None or now_ns - budget.thinned_ns > _THINNING_OVER_NS:
            self._thinning_since_ns = None
            return False
        if self._thinning_since_ns is None:
            self._thinning_since_ns = now_ns
        return budget.thinned_ns - self._thinning_since_ns > _THINNING_LASTS_NS

    def gauges(self) -> dict[str, float]:
        budget, levels = self.throttle.budget, dict[str, float](link_up=self.up)
        if self.up:
            levels["link_loss_ratio"] = self.loss()
            levels["link_round_trip_s"] = self.round_trip_us / 1e6
            levels["link_clock_offset_s"] = self.clock_offset_us / 1e6
            levels["link_scans_kept_ratio"] = budget.kept if budget else 1
        if budget is not None:
            levels["link_limit_bytes_per_second"] = budget.bytes_per_s
        return levels

    @property
    def takes_datagrams(self) -> bool:
        return self.beat is not None and self.beat.loss_permille is not None

    def reroute(self, beat: Beat) -> bool:
        """Follows the loss that it reports, and says whether the route changed."""
        loss = beat.loss_permille
        copies = sum(loss > step for step in _COPY_STEPS_PERMILLE) if loss else 0
        if loss is not None and self.beat_ns - self._up_ns < _TCP_RECOVERY_NS:
            copies = copies or 1
        if copies == self.route.copies and beat.epoch == self.route.epoch:
            return False
        self.route = Route(self.node, beat.epoch, True, copies)
        return True

    def fits_datagrams(self, data: Data) -> bool:
        return self.takes_datagrams and len(data.packet) <= MAX_COPIED_BYTES

    def copies_wanted(self) -> int:
        return self.route.copies or 1 if self.takes_datagrams else 1

    def thin_route(self, copies: int) -> Route:
        """TCP would hide a queue of its own, and repeat what is no longer worth its place."""
        over_tcp = not self.takes_datagrams
        return Route(self.node, self.route.epoch, over_tcp, 0 if over_tcp else copies)

    def datagram_route(self) -> Route:
        """For beats and repeats, which must not queue behind a stalled connection."""
        over_tcp = not (self.up and self.takes_datagrams)
        budget = self.throttle.budget
        # One copy would not keep a lossy link up, and three would take half of the thinnest.
        most = 3 if budget is None or budget.bytes_per_s > _ROOMY_BYTES_PER_S else 2
        return Route(self.node, self.route.epoch, over_tcp, min(self.route.copies or 1, most))
