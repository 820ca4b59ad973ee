"""Every command, Python function, route and feed: on a usual input, and on ten times that."""

import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from json import loads
from pathlib import Path

from vedette import sim
from vedette.bench import feeds
from vedette.bench.console_rig import make_site, running, straight
from vedette.bench.harness import VEDETTE, Cost, Measure, Options, cost_of
from vedette.bench.interfaces_inputs import SEED, with_a_scout, write_inputs, write_sightings
from vedette.bench.plots import write_table
from vedette.bench.waiting import fetch, wait_for
from vedette.services import SERVICES
from vedette.training.options import require

TIMES = 10
_QUICK_S = {"--help": 0.5, "check": 0.5}
_SCENE, _SITE = "scene/site.yaml scene/observations.csv", "site/site.yaml"
# In an order in which each finds what it needs.
COMMANDS = {
    "--help": "--help",
    "init": "init site",
    "check": f"check {_SITE}",
    "keys": f"keys list {_SITE}",
    "users": f"users add {_SITE} guard",
    "deploy": f"deploy {_SITE} --out deployed",
    "plan": f"plan {_SITE} --out planned",
    "riskmap": f"riskmap {_SITE} sightings.csv --out risk",
    "detect, sound": f"detect {_SITE} mic0 array.wav --out heard.csv",
    "detect, video": f"detect {_SITE} cam0 camera.mp4 --out seen.csv",
    "simulate": f"simulate scenario.yaml --seed {SEED} --out scene",
    "replay": f"replay {_SCENE} --out run",
    "score": "score run/tracks.csv scene/truth.csv",
    "align": f"align {_SCENE} --out aligned.yaml",
    "align --flight": f"align {_SCENE} --flight scene/truth.csv --out flown.yaml",
    "fit": f"fit {_SCENE} --flight scene/truth.csv --out fitted.yaml",
    "node, until ready": "node lone/site.yaml gate",
    "service, until ready": "service estimator lone/site.yaml gate",
}
# Only with --full. The numbers grow with the input.
TRAINING = {
    "train sound": "train sound --steps {}0 --sounds {}00 --device cpu --out ears",
    "train vision": "train vision --data clips --steps {}0 --device cpu --out eyes",
    "train policy": "train policy --steps {}0 --device cpu --out policy",
}
_ONE_THREAD = ("env", "OMP_NUM_THREADS=1")  # or torch's waiting threads would count as work
LIVE_COMMANDS = ("demo", "scout", "alerts", "export")
_PASSWORD = "for this bench only\n"
_DRONES, _DEMO_S, _SIGHTINGS = 4, 2, 300

Costs = Iterator[tuple[str, Cost]]


def run(options: Options) -> Iterator[Measure]:
    if options.full:
        require("torch")
    for service in SERVICES.values():
        service.load_core().prepare()
    usual, large = (dict(_costs(options, times)) for times in (1, TIMES))
    rows = []
    for name, small in usual.items():
        big = large[name]
        yield Measure(name, small.cpu_s, "s", _QUICK_S.get(name))
        yield Measure.at_most(f"{name}: time, at {TIMES}x", big.cpu_s / small.cpu_s, "x", TIMES)
        if small.peak_mb:
            growth = big.peak_mb / small.peak_mb
            yield Measure.at_most(f"{name}: memory, at {TIMES}x", growth, "x", TIMES)
        rows.append([name, small.cpu_s, big.cpu_s, *(round(c.peak_mb) or "" for c in (small, big))])
    header = ["interface", "s", f"s at {TIMES}x", "MB", f"MB at {TIMES}x"]
    write_table(options.out_dir / "interfaces.md", header, rows)
    yield from feeds.run(options)


def _costs(options: Options, times: int) -> Costs:
    """A usual input gets two tries, so that no figure includes compiling anything."""
    write_inputs(options, folder := options.work_dir / f"interfaces-{times}", times)
    with chdir(folder):
        for name, words in COMMANDS.items():
            until = "is ready" * name.endswith("ready")
            once = partial(cost_of, *VEDETTE, *words.split(), typed=_PASSWORD, until=until)
            yield name, min(once() for _ in range(2 if times == 1 else 1))
        yield from _functions()
        for name, words in TRAINING.items() if options.full else ():
            yield name, cost_of(*_ONE_THREAD, *VEDETTE, *words.format(times, times).split())
    yield "demo", cost_of(*VEDETTE, "demo", "--port", "0", "--seconds", str(_DEMO_S * times))
    yield from _live(folder / "live", times)


def _timed(call: Callable[[], object], clock: Callable[[], float], tries: int = 1) -> Cost:
    def once() -> float:
        began_s = clock()
        call()
        return clock() - began_s

    return Cost(sorted(once() for _ in range(tries))[tries // 2], 0, "")


def _functions() -> Costs:
    for call in (
        partial(sim.simulate, "scenario.yaml", seed=SEED),
        partial(sim.replay, *_SCENE.split()),
        partial(sim.score, "run/tracks.csv", "scene/truth.csv"),
    ):
        yield f"vedette.sim.{call.func.__name__}", _timed(call, time.process_time)


def _live(folder: Path, times: int) -> Costs:
    """A node with so many drones in its zone. Routes are timed by the clock, from outside."""
    site = with_a_scout(make_site(["gate"]), folder)
    with running(site, folder) as rig:
        api, count = f"{rig.url('gate')}api/v1/", _DRONES * times
        rig.flights = [straight((80 * (i % 7) - 240, 80 * (i // 7) - 240)) for i in range(count)]

        def incidents() -> list[dict[str, str]]:
            found: list[dict[str, str]] = loads(fetch(f"{api}incidents?level=warning"))["incidents"]
            return found if len(found) >= count else []

        one = f"incidents/{wait_for(incidents)[0]['alert_id']}"
        time.sleep(5)  # so that there is something to play back
        for route in ("state", "incidents", one, "activity", "patrols.geojson"):
            name = "incidents/ID" if route == one else route
            yield f"GET {name}", _timed(partial(fetch, api + route), time.perf_counter, 11)
        write_sightings(table := folder / "seen.csv", _SIGHTINGS * times, 1, time.time() - 10, 10)
        yield "scout", cost_of(*VEDETTE, "scout", rig.site_path, "s0", table, "--wait", "120")
        yield "alerts", cost_of(*VEDETTE, "alerts", rig.site_path, "gate")
        yield "export", cost_of(*VEDETTE, "export", rig.site_path, "gate", "--out", folder / "out")
