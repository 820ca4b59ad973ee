import asyncio

import aiohttp
import pytest
import zmq

from tests.meshes import Listener, Speaker, make_site, numbered, running
from vedette import wire
from vedette.bench.waiting import PATIENCE_S, until
from vedette.errors import InputError
from vedette.messages.fusion import TrackEnds
from vedette.messages.mesh import Pulse
from vedette.runtime import bus, clock
from vedette.runtime.core import Core
from vedette.runtime.edge import Edge
from vedette.runtime.folders import node_folders
from vedette.runtime.metrics import MAX_NAMES
from vedette.runtime.monitor import Monitor

SITE = make_site("line", 1)
SPEAKER, LISTENER = {"speaker": (Speaker, None)}, {"listener": (Listener, None)}


def speaker(folder):
    return running(SITE, "n0", folder, SPEAKER, LISTENER)


def listener(folder):
    return running(SITE, "n0", folder, LISTENER, SPEAKER)


def say(shell, numbers, size=1):
    for number in numbers:
        shell.feed("speaker", numbered(number, size=size))


async def hears(shell, numbers):
    heard = shell.services["listener"].core.heard
    await until(lambda: len(heard) >= len(numbers))
    assert heard == list(numbers)


@pytest.fixture(autouse=True)
def _patient_backlog(monkeypatch):
    monkeypatch.setattr(bus, "BACKLOG_S", PATIENCE_S)


async def test_services_in_one_shell_hear_each_other_at_once(tmp_path):
    async with running(SITE, "n0", tmp_path, SPEAKER | LISTENER) as shell:
        say(shell, [1, 2])
        assert shell.services["listener"].core.heard == [1, 2]


async def test_a_subscriber_that_starts_late_loses_nothing(tmp_path):
    async with speaker(tmp_path) as first:
        say(first, range(1, 200))
        async with listener(tmp_path) as second:
            for number in range(200, 400):
                say(first, [number])
                await asyncio.sleep(0)
            await hears(second, range(1, 400))


async def test_a_publisher_that_starts_late_or_again_loses_nothing(tmp_path):
    async with listener(tmp_path) as second:
        for last in (1, 2):
            async with speaker(tmp_path) as first:
                say(first, [last])
                await hears(second, range(1, last + 1))


async def test_the_backlog_for_a_service_that_never_comes_is_bounded_and_counted(tmp_path):
    async with speaker(tmp_path) as first:
        say(first, range(1, bus.MAX_QUEUED + 501))
        assert first.services["speaker"].counts["bus_backlog_expired"] >= 500


async def test_any_program_can_subscribe_and_a_stuck_one_holds_nobody_up(tmp_path):
    async with speaker(tmp_path) as first, listener(tmp_path) as second:
        with zmq.Context() as context, context.socket(zmq.SUB) as outsider:
            outsider.set(zmq.RCVHWM, 1)
            outsider.subscribe(b"")
            outsider.connect(f"ipc://{first.place.socket_dir}/speaker.pub")
            await until(lambda: outsider.poll(0))
            frame = outsider.recv()
            assert frame[:2] == wire.prefix(Pulse)
            assert wire.decode(frame[2:]) == Pulse(
                service="speaker", deployed=("speaker", "listener")
            )
            say(first, range(1, 1001), size=2000)
            await hears(second, range(1, 1001))


async def test_a_service_cannot_run_twice(tmp_path):
    async with speaker(tmp_path):
        with pytest.raises(InputError, match="speaker is already running"):
            async with speaker(tmp_path):
                pass


async def test_timers_ring_at_their_very_time_and_never_early(tmp_path):
    class Ticker(Core):
        def __init__(self, site, node_id, now_ns):
            super().__init__(site, node_id, now_ns)
            self.due_ns, self.late_ns = now_ns, []

        def on_timer(self, now_ns):
            assert clock.now_ns() >= now_ns
            self.late_ns.append(now_ns - self.due_ns)
            self.due_ns = now_ns + 2_500_000
            return ()

        def next_timer_ns(self):
            return self.due_ns

    async with running(SITE, "n0", tmp_path, {"ticker": (Ticker, None)}) as shell:
        late_ns = shell.services["ticker"].core.late_ns
        await until(lambda: len(late_ns) > 20 and 0 in late_ns[1:])
    assert min(late_ns) == 0


async def test_an_exception_in_a_core_ends_the_shell_and_its_edge_is_stopped(tmp_path):
    stopped = []

    class Broken(Core):
        def on_message(self, now_ns, message):
            raise ZeroDivisionError

    class Feeder(Edge):
        async def run(self):
            self.feed(numbered(1))

        async def stop(self):
            stopped.append(True)

    with pytest.raises(ZeroDivisionError) as caught:
        async with running(SITE, "n0", tmp_path, {"broken": (Broken, Feeder)}):
            await until(lambda: stopped)
    assert caught.value.__notes__ == ["in broken of node n0"]
    assert stopped == [True]


async def test_an_edge_hears_its_own_core_and_the_other_services(tmp_path):
    heard = []

    class Ear(Edge):
        subscribes = (TrackEnds,)

        def on_message(self, message):
            heard.append(message.ghosts[0])

    parts = {"listener": (Speaker, Ear)}
    async with speaker(tmp_path) as first, running(SITE, "n0", tmp_path, parts, SPEAKER) as second:
        second.feed("listener", numbered(1))
        say(first, [2])
        await until(lambda: heard == [1, 2])


async def test_health_readiness_and_metrics(tmp_path):
    monitor = Monitor()
    async with monitor.serving(0) as address, aiohttp.ClientSession(f"http://{address}") as http:
        assert address.startswith("127.0.0.1:")
        assert (await http.get("/health")).status == 200
        assert (await http.get("/ready")).status == 503
        async with speaker(tmp_path) as shell:
            monitor.watch(shell)
            shell.services["speaker"].core.counts.update(f"e{n}" for n in range(1000))
            assert (await http.get("/ready")).status == 200
            text = await (await http.get("/metrics")).text()
        assert 'vedette_events_total{event="e0",node="n0",service="speaker"} 1.0' in text
        assert text.count("vedette_events_total{") == MAX_NAMES
        with pytest.raises(InputError, match="address already in use"):
            async with Monitor().serving(int(address.partition(":")[2])):
                pass


def test_sockets_are_private_and_their_path_is_short_however_deep_the_site(tmp_path):
    for site_dir in (tmp_path, tmp_path / ("deep" * 40)):
        folders = node_folders(site_dir / "site.yaml", "n0")
        folders.create()
        assert len(str(folders.socket_dir / "consensus-peer.lock")) < 100
        assert folders.socket_dir.stat().st_mode & 0o777 == 0o700
        folders.socket_dir.rmdir()
