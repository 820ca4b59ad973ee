"""Services that die, clocks that step, and site files that change, under a running shell."""

import asyncio
import os
import socket
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from tests.meshes import Listener, Speaker, make_site, numbered, running
from vedette.bench.waiting import until
from vedette.errors import InputError
from vedette.messages.fusion import TrackEnds
from vedette.messages.mesh import Pulse
from vedette.runtime import clock, watch
from vedette.runtime.blame import contained
from vedette.runtime.edge import Edge
from vedette.runtime.process import run_until_stopped
from vedette.runtime.scheduling import schedule
from vedette.site.load import dump_site
from vedette.site.mesh import Node

SITE = make_site("line", 1)
PARTS = {"speaker": (Speaker, None), "listener": (Listener, None)}
DAY_NS = 86_400 * 10**9


@asynccontextmanager
async def alongside(work):
    task = asyncio.create_task(work)
    yield
    assert not task.done()
    task.cancel()


class Frail(Listener):
    def on_message(self, now_ns, message):
        assert message.ghosts != (13,)
        return super().on_message(now_ns, message)


class FrailEdge(Edge):
    subscribes = (TrackEnds,)

    async def start(self):
        self.broken = asyncio.Event()

    async def run(self):
        await self.broken.wait()
        raise OSError("its device has gone")

    def on_message(self, message):
        assert message.ghosts != (14,)
        if message.ghosts == (15,):
            self.broken.set()


async def test_a_service_that_dies_starts_again_and_the_others_never_stop(tmp_path):
    parts = {"frail": (Frail, FrailEdge), **PARTS}
    async with running(SITE, "n0", tmp_path, parts, restarts=True) as shell:
        frail, pulses = shell.services["frail"], []
        shell.tap(Pulse, pulses.append)
        for lives, fatal in enumerate((13, 14, 15), start=1):
            shell.feed("speaker", numbered(fatal))
            await until(lambda lives=lives: frail.counts["restarts"] == lives and frail.alive)
            shell.feed("speaker", numbered(lives))
            assert frail.core.heard == [lives]
            assert shell.ready.is_set()
        assert shell.services["listener"].core.heard == [13, 1, 14, 2, 15, 3]
        await until(lambda: ("frail", 3) in [(p.service, p.failures) for p in pulses])


def crash():
    raise KeyError("a slip")


class Plug(asyncio.Protocol):
    @contained()
    def data_received(self, data):
        crash()


class CallingEdge(Edge):
    """Fails in a reader, in a protocol, or in a timer set while another service was speaking."""

    subscribes = (TrackEnds,)

    async def start(self):
        self.loop = asyncio.get_running_loop()
        self.pairs = socket.socketpair(), socket.socketpair()
        self.loop.add_reader(self.pairs[0][0].fileno(), crash)
        self.plug, _ = await self.loop.create_connection(Plug, sock=self.pairs[1][0])

    def on_message(self, message):
        if (number := message.ghosts[0]) == 15:
            self.loop.call_later(0.01, crash)
        elif number > 10:
            self.pairs[number - 13][1].send(b"x")

    async def stop(self):
        self.loop.remove_reader(self.pairs[0][0].fileno())
        self.plug.close()
        for end in (*self.pairs[0], self.pairs[1][1]):
            end.close()


def fail_in_callbacks(folder):
    async def work():
        parts = {"frail": (Listener, CallingEdge), **PARTS}
        async with running(SITE, "n0", Path(folder), parts, restarts=True) as shell:
            frail = shell.services["frail"]
            for lives, fatal in enumerate((13, 14, 15), start=1):
                shell.feed("speaker", numbered(fatal))
                await until(lambda lives=lives: frail.counts["restarts"] == lives and frail.alive)
            print(shell.services["listener"].core.heard, flush=True)
            asyncio.get_running_loop().call_soon(int, "nobody's")
            await asyncio.sleep(60)

    run_until_stopped(work())


def test_an_exception_in_a_callback_ends_only_its_service_unless_it_has_none(tmp_path):
    """In a process of its own, since a stop ends that."""
    script = f"import tests.runtime.test_lives as t; t.fail_in_callbacks({str(tmp_path)!r})"
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=root)
    assert (done.stdout, done.returncode) == ("[13, 14, 15]\n", 1), done.stderr


def stepped(monkeypatch):
    step, true_ns = [0], time.time_ns
    monkeypatch.setattr(clock.time, "time_ns", lambda: true_ns() + step[0])
    return step


def test_only_a_step_that_lasts_is_followed_and_a_small_one_never_runs_time_back(monkeypatch):
    step, own = stepped(monkeypatch), clock.Clock()
    step[0] = DAY_NS
    assert own.step_ns(10**10) == 0
    step[0] = 0
    assert own.step_ns(2 * 10**10) == 0
    assert own.step_ns(3 * 10**10) == 0
    step[0], before_ns = -50_000_000, own.now_ns()
    own.step_ns(4 * 10**10)
    own.follow(found_ns := own.step_ns(5 * 10**10))
    assert found_ns == pytest.approx(step[0], abs=2e6)
    assert own.now_ns() >= before_ns


@pytest.mark.parametrize("step_ns", [70 * DAY_NS, -70 * DAY_NS])
async def test_a_large_step_gives_new_cores_on_the_new_time(tmp_path, monkeypatch, step_ns):
    step, own = stepped(monkeypatch), clock.Clock()
    monkeypatch.setattr(clock, "now_ns", own.now_ns)
    monkeypatch.setattr(clock, "STEADY_NS", 10**8)
    async with (
        running(SITE, "n0", tmp_path, PARTS) as shell,
        alongside(watch.follow_clock(shell, own)),
    ):
        listener = shell.services["listener"]
        first, step[0] = listener.core, step_ns
        await until(lambda: listener.core is not first and shell.ready.is_set())
        assert listener.told_ns == pytest.approx(time.time_ns(), abs=60e9)
        shell.feed("speaker", numbered(1))
        assert listener.core.heard == [1]


async def test_a_node_may_be_added_but_a_broken_or_reordered_site_is_ignored(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(watch, "_WRITTEN_NS", 0)
    path, grown = tmp_path / "site.yaml", make_site("line", 2)
    path.write_text(dump_site(SITE))
    async with (
        running(SITE, "n0", tmp_path, PARTS) as shell,
        alongside(watch.follow_site(shell, path, lambda site: None)),
    ):
        listener = shell.services["listener"]
        reordered = grown.model_copy(update={"nodes": grown.nodes[::-1]})
        for text, cause in (("nodes: [", "it had"), (dump_site(reordered), "n0 has lost its")):
            path.write_text(text)
            await until(lambda cause=cause: cause in caplog.text)
        assert listener.core.site is SITE and listener.counts["site_changes_ignored"] >= 2
        path.write_text(dump_site(grown))
        await until(lambda: len(listener.core.site.nodes) == 2)


def test_pinning_and_priority_take_effect_or_are_refused_by_name():
    cpu = max(os.sched_getaffinity(0))
    script = f"""
import os
from vedette.runtime.scheduling import schedule
from vedette.site.mesh import Node
try:
    schedule(Node(id="n0", cpus=[{cpu}], fifo_priority=1))
finally:
    print(os.sched_getaffinity(0), os.sched_getscheduler(0) & ~os.SCHED_RESET_ON_FORK)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    refused = "it needs CAP_SYS_NICE" in done.stderr
    assert done.stdout == f"{{{cpu}}} {os.SCHED_OTHER if refused else os.SCHED_FIFO}\n"
    before = os.sched_getaffinity(0)
    with pytest.raises(InputError, match="cpus has 4000"):
        schedule(Node(id="n0", cpus=[4000]))
    os.sched_setaffinity(0, before)
