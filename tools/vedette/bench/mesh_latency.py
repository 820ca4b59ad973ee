"""From the deciding observation to the warning at a far node: on real nodes, and in the model."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vedette.arrays import Array
from vedette.bench.harness import Measure, Options
from vedette.bench.mesh_drones import SCANS, UP_M, Drones, Trial, place_m, warned_after_ms
from vedette.bench.mesh_link import Radio
from vedette.bench.mesh_rig import SCAN_HZ, make_site, running
from vedette.bench.plots import plot, write_table
from vedette.messages.alerts import AlertChange
from vedette.messages.base import SECOND_NS
from vedette.messages.sensing import Readings, blank_observations
from vedette.messages.threat import Threats
from vedette.services import SERVICES
from vedette.sim.faults import Bursts, Faults
from vedette.sim.runner import Runner

TRIALS = 200
SETTLE_S = 2  # for the nodes to measure a link that has just changed
NODES = ("n0", "n1", "n2")  # by hops from the sensor


class Row(NamedTuple):
    name: str
    radio: Radio
    fusion: str = "relay"


# Loss only rises, so no row is helped by the copies that an earlier one called for.
ROWS = (
    Row("0% loss", Radio()),
    Row("5% loss", Radio(loss=0.05)),
    Row("10% loss", Radio(loss=0.1)),
    Row("10% loss in 50 ms bursts", Radio(loss=0.1, burst_ms=50)),
    Row("30% loss", Radio(loss=0.3)),
    Row("rounds, 0% loss", Radio(), "rounds"),
    Row("rounds, 10% loss", Radio(loss=0.1), "rounds"),
)
# By row and hops: the paper's table 10, as its latency in ms and its share of triggers.
PAPER = {
    ("0% loss", 1): "145, 99.2%",
    ("0% loss", 2): "215, 97.8%",
    ("5% loss", 1): "235, 94.5%",
    ("5% loss", 2): "345, 89.0%",
    ("10% loss", 1): "310, 87.4%",
    ("10% loss", 2): "480, 68.5%",
}
# The median in ms, and the per cent within 500 ms.
TARGETS = {
    ("0% loss", 1): (45, 100),
    ("0% loss", 2): (75, 100),
    ("10% loss", 2): (90, 99.5),
    ("30% loss", 2): (150, 97),
}


def percentile_ms(delays_ms: Array, per_cent: float) -> float:
    """A warning that never came counts as the slowest."""
    return float(np.percentile(delays_ms, per_cent, method="higher"))


def cell(delays_ms: Array, per_cent: float) -> str:
    found_ms = percentile_ms(delays_ms, per_cent)
    return f"{found_ms:.0f}" if np.isfinite(found_ms) else "none"


def within(delays_ms: Array, limit_ms: float) -> float:
    return 100 * float(np.mean(delays_ms <= limit_ms))


def typical_ms(delays_ms: Array) -> float:
    """The mean of the quickest three quarters.

    Delays come in steps, a datagram copy apart. At 30% loss half the trials are on the first, so
    a median moves by a whole step when a few trials do.
    """
    return float(np.sort(delays_ms)[: len(delays_ms) * 3 // 4].mean())


def _real(options: Options) -> dict[Row, Array]:
    """By hops, then trial. The three nodes of a line give 0, 1 and 2 hops at once."""
    found = {}
    for fusion in ("relay", "rounds"):
        with running(make_site(3, fusion=fusion), options.work_dir / fusion) as rig:
            drones = Drones(rig)
            for row in (row for row in ROWS if row.fusion == fusion):
                rig.set_links(row.radio)
                time.sleep(SETTLE_S)
                trials = drones.fly("n0", TRIALS)
                found[row] = np.array([drones.delays_ms(trials, node) for node in NODES])
    return found


def modelled(row: Row, count: int) -> Array:
    """The same trials over two hops in virtual time, where work takes none."""
    delay_ms, loss, burst_ms, _ = row.radio
    faults = Faults(delay_ms=delay_ms, loss=loss)
    if burst_ms:
        faults = Faults(delay_ms=delay_ms, bursts=Bursts(share=loss, mean_ms=burst_ms))
    cores = {name: service.load_core() for name, service in SERVICES.items()}
    runner = Runner(make_site(3, fusion=row.fusion), cores, faults=faults)
    scans, trials = [], []
    for scan in range(count * SCANS):
        (number, age), rows = divmod(scan, SCANS), blank_observations(1)
        at_ns, place = (
            SETTLE_S * SECOND_NS + scan * SECOND_NS // SCAN_HZ,
            place_m(number, age / SCAN_HZ),
        )
        rows[["time_ns", "east_m", "north_m", "up_m"]] = at_ns, place.real, place.imag, UP_M
        scans.append((at_ns, "n0", Readings(rows=rows)))
        trials += [Trial(number, at_ns)] * (age == SCANS - 1)
    runner.play(scans)
    threats, changes = runner.record(Threats), runner.record(AlertChange)
    runner.run(at_ns + 3 * SECOND_NS)
    return warned_after_ms(
        trials,
        [(at_ns, message) for at_ns, node, message in threats if node == "n2"],
        [(at_ns, message) for at_ns, node, message in changes if node == "n2"],
    )


def run(options: Options) -> Iterator[Measure]:
    real, cells = _real(options), []
    for row, by_hops in real.items():
        for hops, delays_ms in enumerate(by_hops):
            if not hops and row.radio.loss:
                continue
            median_ms, prompt = percentile_ms(delays_ms, 50), within(delays_ms, 500)
            most_ms, least = TARGETS.get((row.name, hops), (None, None))
            name = f"{row.name}, {hops} hop{'s' * (hops != 1)}"
            yield Measure(f"{name}: median", median_ms, "ms", most_ms)
            yield Measure(f"{name}: within 500 ms", prompt, "%", least, "at least")
            times = [cell(delays_ms, p) for p in (50, 95, 99)]
            paper = PAPER.get((row.name, hops), "")
            cells.append([row.name, hops, TRIALS, *times, f"{prompt:.1f}%", paper])
    header = ["links", "hops", "trials", "median ms", "95th", "99th", "within 500 ms"]
    paper = "paper: ms (with 25 to 80 ms of perception), triggered"
    write_table(options.out_dir / "mesh-latency.md", [*header, paper], cells)
    yield from _beside_the_model(real, options)


def _beside_the_model(real: dict[Row, Array], options: Options) -> Iterator[Measure]:
    """The model has no work in it, so the sensor's own node's time is taken off the real one."""
    cells, gaps = [], []
    with plot(options.out_dir / "mesh-latency.png", columns=2) as panels:
        for row in (row for row in ROWS if row.fusion == "relay"):
            near_ms, _, far_ms = real[row]
            seen = np.isfinite(near_ms)
            both = far_ms[seen] - near_ms[seen], modelled(row, TRIALS)
            figures = np.array([(typical_ms(d), within(d, 100), within(d, 500)) for d in both])
            cells.append(
                [row.name, *(f"{a:.0f} / {b:.0f}" for a, b in figures.T), cell(near_ms, 50)]
            )
            gaps.append(abs(figures[0] - figures[1]))
            for axes, delays_ms in zip(panels, both, strict=True):
                axes.ecdf(np.minimum(delays_ms, 1e4), label=row.name)
        for axes, title in zip(panels, ("Real links", "The model"), strict=True):
            axes.set(
                title=title, xlim=(0, 400), xlabel="ms added by two hops", ylabel="share warned"
            )
        panels[0].legend(loc="lower right")
    header = ["real / model, two hops", "typical ms", "% within 100 ms", "% within 500 ms"]
    write_table(options.out_dir / "mesh-model.md", [*header, "own node's median ms"], cells)
    gap_ms, prompt, _ = np.max(gaps, axis=0)
    yield Measure.at_most("model against real links, worst row: typical delay", gap_ms, "ms", 10)
    # Two draws of 200 trials can differ by 8 points by chance.
    yield Measure.at_most(
        "model against real links, worst row: within 100 ms", prompt, "points", 10
    )
