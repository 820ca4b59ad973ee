import weakref

import pytest

from tests.meshes import MS, Listener, Speaker, make_site, numbered
from vedette.messages.mesh import Pulse
from vedette.runtime.core import Core
from vedette.services import INGEST
from vedette.sim.faults import Faults
from vedette.sim.runner import Runner

SITE = make_site("line", 1)


class Alarm(Listener):
    """Each message sets its timer, to that many milliseconds."""

    due_ns = None

    def on_message(self, now_ns, message):
        self.due_ns = message.ghosts[0] * MS
        self.counts["set"] += 1
        return ()

    def on_timer(self, now_ns):
        self.due_ns = None
        self.heard.append(now_ns // MS)
        return ()

    def next_timer_ns(self):
        return self.due_ns


def test_a_timer_can_be_put_off_and_brought_forward():
    runner = Runner(SITE, {"alarm": Alarm})
    for at_ms, due_ms in ((1, 10), (2, 30), (40, 90), (41, 50), (70, 60)):
        runner.inject(at_ms * MS, "n0", numbered(due_ms))
    runner.run(200 * MS)
    assert runner.core("n0", "alarm").heard == [30, 50, 70]


def test_an_input_comes_before_a_timer_at_the_same_time():
    runner = Runner(SITE, {INGEST: Speaker, "alarm": Alarm})
    runner.play([(MS, "n0", numbered(10)), (10 * MS, "n0", numbered(20))])
    runner.run(10 * MS)
    assert runner.core("n0", "alarm").counts["set"] == 2
    runner.run(20 * MS)
    assert runner.core("n0", "alarm").heard == [20]


def test_a_failed_node_does_nothing_and_comes_back_with_fresh_cores():
    faults = Faults(failures=[{"node": "n0", "from_s": 1.5, "until_s": 3.5}])
    runner = Runner(SITE, {"alarm": Alarm}, faults=faults)
    pulses, first = runner.record(Pulse), runner.core("n0", "alarm")
    for at_ms in (1000, 2000, 4000):
        runner.inject(at_ms * MS, "n0", numbered(at_ms + 900))
    runner.run(5000 * MS)
    assert (first.heard, runner.core("n0", "alarm").heard) == ([], [4900])
    assert [at_ns // MS for at_ns, _, _ in pulses] == [0, 1000, 4000, 5000]
    assert runner.counts() == {"n0": {"alarm": {"set": 2}}}


def test_a_timer_that_never_moves_on_is_an_error_and_not_a_hang():
    class Stuck(Core):
        def next_timer_ns(self):
            return 5

    with pytest.raises(RuntimeError, match="Stuck's timer is stuck"):
        Runner(SITE, {"stuck": Stuck}).run(MS)


def test_a_skip_frees_the_cores_that_it_stops():
    runner = Runner(SITE, {"alarm": Alarm, "listener": Listener})
    core = runner.core("n0", "alarm")
    core.itself, dead = core, weakref.ref(core)
    del core
    runner.skip(10_000 * MS)
    assert dead() is None
