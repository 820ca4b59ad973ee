"""Whether what is said of a track outside the zone comes true: is it inside within the horizon?"""

from collections.abc import Iterator

import numpy as np

from vedette.arrays import Array
from vedette.bench.harness import Measure, Options
from vedette.bench.plots import write_table
from vedette.bench.threat_mixed import Scene, assessed, in_zone
from vedette.messages.base import SECOND_NS
from vedette.threat_assessor.case import WARNING
from vedette.threat_assessor.posterior import interval

EDGES = (0.05, 0.3, 0.5, 0.7, 0.95)
STEP_NS = SECOND_NS // 2


def forecasts(scene: Scene) -> Array:
    """At one node: the chance of entry, the interval's two ends, whether it warns, and the outcome.

    Only while the scene has a whole horizon left to run, whatever the outcome.
    """
    horizon_s, truth = scene.world.site.threat.horizon_s, scene.world.truth
    rows = []
    for picture, assessor, _ in assessed(scene, next(iter(scene.heard))):
        if picture.time_ns + horizon_s * SECOND_NS > truth.time_ns.max():
            break
        for track, case in zip(picture.tracks, assessor.cases, strict=True):
            if picture.time_ns % STEP_NS == 0 and case["distance_m"] > 0:
                ends = interval(1 + case["evidence_for"], 1 + case["evidence_against"])
                said = case["chance"], *ends, case["level"] >= WARNING
                rows.append((picture.time_ns / SECOND_NS, *track["state"][:3], *said))
    table = np.array(rows)
    flight, inside = scene.whose(table), in_zone(scene.world)
    ahead_s = truth.time_ns[inside] / SECOND_NS - table[:, :1]
    enters = (truth.name[inside] == flight[:, None]) & (ahead_s >= 0) & (ahead_s <= horizon_s)
    return np.asarray(np.c_[table[:, 4:], enters.any(axis=1)][flight >= 0])


def calibration(options: Options, table: Array) -> Iterator[Measure]:
    chance, low, high, warns, entered = table.T
    rows = []
    for name, said in (("chance of entry", chance), ("interval's middle", (low + high) / 2)):
        band, error = np.digitize(said, EDGES), 0.0
        for own in (band == each for each in np.unique(band)):
            stated, observed = float(said[own].mean()), float(entered[own].mean())
            error += abs(stated - observed) * own.mean()
            rows.append([name, own.sum(), stated, observed, low[own].mean(), high[own].mean()])
        yield Measure(f"{name}: mean gap from the share that entered", 100 * error, "points")
        yield Measure(f"{name}: Brier score", float(np.mean((said - entered) ** 2)), "")
    yield Measure("Brier score of always saying the overall share", float(entered.var()), "")
    yield Measure("under warning: mean chance of entry", 100 * chance[warns > 0].mean(), "%")
    yield Measure("under warning: entered", 100 * entered[warns > 0].mean(), "%")
    header = ["forecast", "moments", "stated", "entered", "interval from", "to"]
    write_table(options.out_dir / "threat-calibration.md", header, rows)
