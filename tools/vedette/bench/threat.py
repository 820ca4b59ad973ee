"""`vedette bench threat`: how early, how sure and how quiet the warnings are."""

import gc
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import track

from vedette.arrays import Array
from vedette.bench.harness import Measure, Options
from vedette.bench.plots import plot, write_table
from vedette.bench.threat_calibration import calibration, forecasts
from vedette.bench.threat_confidence import by_nodes
from vedette.bench.threat_flights import CIRCLING_S, FLIGHTS, empty_sky, fly
from vedette.bench.threat_load import RATE_HZ, seconds_a_message
from vedette.bench.threat_mixed import Verdicts, judge, mixed_scene, pooled
from vedette.bench.threat_rules import PRINTED_BOUND, RULES, peak_scores, roc

FIRST_SEED = 1000  # the rule was tuned on lower ones
NIGHT_S, STRETCH_S = 8 * 3600, 300
WEATHERS: dict[str, dict[str, Any]] = {
    "wind": {"wind_mps": 15},
    "backlight": {"backlit": ["n0-camera", "n1-camera"]},
    "night": {"light_lux": 0.2},
    "wind at night": {"wind_mps": 15, "light_lux": 0.2},
    "wind at night, thermal": {"wind_mps": 15, "light_lux": 0.2},
    "wind, dimly lit": {"wind_mps": 15, "light_lux": 2},
}
WARNING_PROBABILITIES = (0.1, 0.3, 0.5, 0.7, 0.9)
RESPONSE_GATES = list(product((0.8, 0.9, 0.95), (1, 2, 3)))
RESPONSE_SCALES = list(product((0, 20, 50), (30, 40, 50)))


def run(options: Options) -> Iterator[Measure]:
    options.data("paths/bird")
    yield from _load()
    yield from _flights(options)
    yield from by_nodes(options, range(FIRST_SEED, FIRST_SEED + (20 if options.full else 5)))
    yield from _mixed(options)
    yield from _sweep(options)
    yield from _weathers(options)
    yield from _mimics(options)
    yield from _night(options)


def _seeds(count: int, label: str) -> Iterable[int]:
    console = Console(stderr=True)
    seeds = range(FIRST_SEED, FIRST_SEED + count)
    quiet = not console.is_terminal
    for seed in track(seeds, label, console=console, transient=True, disable=quiet):
        yield seed
        gc.collect()  # a finished mesh is a cycle of few objects and large arrays, so it lingers


def _load() -> Iterator[Measure]:
    share = seconds_a_message(200, 1000, 100) * RATE_HZ
    yield Measure.at_most("200 tracks, 1,000 zones, 10 Hz: one core's share", 100 * share, "%", 5)
    yield Measure("a message of one track", 1e6 * seconds_a_message(1, 1, 5000), "us")
    yield Measure("an empty message", 1e6 * seconds_a_message(0, 1, 5000), "us")


def _flights(options: Options) -> Iterator[Measure]:
    """Each figure with a target is the worst of all seeds."""
    runs = defaultdict(list)
    for seed in _seeds(50 if options.full else 10, "flights"):
        for name in FLIGHTS:
            runs[name].append(fly(name, seed))

    def lead_s(name: str) -> float:
        return min(run.entry_s - run.warned_s for run in runs[name])

    def warnings(*names: str) -> int:
        return sum(run.warnings for name in names for run in runs[name])

    early = sum(run.earliest_warning_s < CIRCLING_S for run in runs["circle"])
    turn_s = max(run.warned_s for run in runs["circle"]) - CIRCLING_S
    hover_s = max(run.response_s for run in runs["hover"])
    unadvised = sum(np.isinf(run.advised_s) for run in runs["pass"] + runs["leave"])
    for name in ("dash", "dash between ticks"):
        dash_s = np.array([run.warned_s for run in runs[name]])
        yield Measure.at_most(f"{name}: first observation to warning", dash_s.max(), "s", 0.3)
        yield Measure(f"{name}: the median of that", float(np.median(dash_s)), "s")
        yield Measure(f"{name}: flights warned of in 0.3 s", 100 * (dash_s <= 0.3).mean(), "%")
    yield Measure.at_least("creeping at 6 m/s: warning before entry", lead_s("creep"), "s", 15)
    yield Measure.at_most("circling at 280 m: flights warned of", early, "", 0)
    yield Measure.at_most("circling, then in: turn to warning", turn_s, "s", 3)
    yield Measure.at_most("hovering in the zone: time to response", hover_s, "s", 3)
    yield Measure.at_most("hovering: alerts", max(run.alerts for run in runs["hover"]), "", 1)
    yield Measure.at_most("passing or leaving: warnings", warnings("pass", "leave"), "", 0)
    yield Measure.at_most("passing or leaving: flights with no advisory", unadvised, "", 0)
    yield Measure.at_most("bird through the zone: warnings", warnings("bird"), "", 0)
    yield Measure.at_least("mislabelled drone: warning before entry", lead_s("mislabelled"), "s", 8)


def _mixed(options: Options) -> Iterator[Measure]:
    seeds = _seeds(100 if options.full else 10, "M4")
    found = pooled([judge(mixed_scene(options.data("paths/bird"), {}, seed)) for seed in seeds])
    yield Measure("M4: targets", len(found.hostile), "")
    yield Measure.at_least("M4: hostile warned before entry", found.hostile_pct, "%", 97.5)
    yield Measure.at_most("M4: others warned", found.others_pct, "%", 1)
    yield Measure("M4: median warning before entry", found.median_lead_s, "s")
    yield Measure("M4: ghosts warned", int(found.ghosts.sum()), "")


def _sweep(options: Options) -> Iterator[Measure]:
    """M4 with passers-by, under other settings and other rules."""
    response = {"levels": ("response",)}
    sweep: dict[str, dict[str, Any]] = {
        "warning, balanced": {},
        "warning, conservative": {"profile": "conservative"},
        **{
            f"warning, warning_probability {p}": {"warning_probability": p}
            for p in WARNING_PROBABILITIES
        },
        "response, balanced": response,
        "response, conservative": response | {"profile": "conservative"},
    }
    for keys, values in (
        (("response_bound", "response_nodes"), RESPONSE_GATES),
        (("margin_m", "reference_speed_mps"), RESPONSE_SCALES),
    ):
        for pair in values:
            label = f"response, {keys[0]} {pair[0]}, {keys[1]} {pair[1]}"
            sweep[label] = response | dict(zip(keys, pair, strict=True))
    verdicts, peaks, said = defaultdict(list), [], []
    for seed in _seeds(100 if options.full else 6, "M4 with passers-by"):
        scene = mixed_scene(options.data("paths/bird"), {}, seed, passers=True)
        peaks.append(peak_scores(scene))
        said.append(forecasts(scene))
        for label, settings in sweep.items():
            verdicts[label].append(judge(scene, **settings))
    results = {label: pooled(each) for label, each in verdicts.items()}
    _write(options, "threat-sweep.md", "level and settings", results)

    ours = results["warning, balanced"]
    yield Measure("M4 with passers-by: hostile warned before entry", ours.hostile_pct, "%")
    yield Measure("M4 with passers-by: others warned", ours.others_pct, "%")
    yield from _rivals(options, np.concatenate(peaks, axis=2), ours)
    yield from calibration(options, np.concatenate(said))


def _rivals(options: Options, peaks: Array, ours: Verdicts) -> Iterator[Measure]:
    measures = []
    with plot(options.out_dir / "threat-roc.png", columns=2) as panels:
        titles = ("each rule by itself", "all told of birds and friends")
        for axes, title, scores in zip(panels, titles, peaks, strict=True):
            for rule, own, line in zip(RULES, scores, ("-", "--", "-.", ":"), strict=True):
                others, hostile = roc(own, ours.hostile.astype(float))
                area = float(np.trapezoid(hostile, others))
                axes.plot(100 * others, 100 * hostile, line, label=f"{rule}: {area:.3f}")
                measures.append(Measure(f"ROC area, {title}: {rule}", area, ""))
            axes.set(title=f"M4 with passers-by: {title}", xlabel="others over the threshold, %")
            axes.set_ylabel("hostile over it before entry, %")
            axes.legend(title="area under the curve", loc="lower right")
    yield from measures
    fires = peaks[0, RULES.index("printed")] > PRINTED_BOUND
    yield Measure("printed rule at 0.9: hostile warned", 100 * fires[ours.hostile].mean(), "%")


def _weathers(options: Options) -> Iterator[Measure]:
    results = {}
    for name, weather in WEATHERS.items():
        weighted, plain, band = [], [], "thermal" if "thermal" in name else "visible"
        # By moonlight the result is so near its target that a few scenes cannot judge it.
        for seed in _seeds(100 if options.full or name == "wind at night" else 6, name):
            scene = mixed_scene(options.data("paths/bird"), weather, seed, band)
            weighted.append(judge(scene))
            plain.append(judge(scene, weighted=False))
        for label, each in ((name, weighted), (f"{name}, unweighted", plain)):
            results[label] = found = pooled(each)
            target = 2.5 if label == name and weather.keys() >= {"wind_mps", "light_lux"} else None
            yield Measure(f"M4, {label}: hostile warned", found.hostile_pct, "%")
            yield Measure(f"M4, {label}: hostile ever explained", found.excused_pct, "%")
            yield Measure(f"M4, {label}: others warned", found.others_pct, "%", target)
    _write(options, "threat-weather.md", "weather", results)


def _mimics(options: Options) -> Iterator[Measure]:
    """What the wait for weak labels costs, where it costs most."""
    paths_dir, weather = options.data("paths/bird"), WEATHERS["wind at night"]
    scenes = (
        mixed_scene(paths_dir, weather, seed, mimic=True)
        for seed in _seeds(100 if options.full else 6, "mimics")
    )
    each = [(scene.entry_s[0], judge(scene)) for scene in scenes]
    entry_s, found = np.array([at_s for at_s, _ in each]), pooled([v for _, v in each])
    name = "a drone on a bird's path, wind at night"
    yield Measure(f"{name}: ever explained", found.excused_pct, "%")
    if len(lead_s := found.lead_s[(entry_s > 0) & np.isfinite(entry_s)]):
        yield Measure(f"{name}: warned before entry", 100 * (lead_s > 0).mean(), "%")
    if len(late_s := -found.lead_s[entry_s == 0]):
        yield Measure(f"{name}: born inside, median time to warn", np.median(late_s), "s")
        yield Measure(f"{name}: born inside, worst time to warn", late_s.max(), "s")


def _write(options: Options, file: str, heading: str, results: dict[str, Verdicts]) -> None:
    header = [
        heading,
        "hostile, before entry %",
        "median lead s",
        "hostile ever explained %",
        "others %",
        "ghosts",
    ]
    rows = [
        (label, v.hostile_pct, v.median_lead_s, v.excused_pct, v.others_pct, int(v.ghosts.sum()))
        for label, v in results.items()
    ]
    write_table(options.out_dir / file, header, rows)


def _night(options: Options) -> Iterator[Measure]:
    stretches = NIGHT_S // STRETCH_S if options.full else 6
    runs = [empty_sky(STRETCH_S, seed) for seed in _seeds(stretches, "clutter")]
    name = f"tenfold clutter for {stretches * STRETCH_S / 3600:g} h"
    yield Measure.at_most(f"{name}: warnings", sum(run.warnings for run in runs), "", 0)
    yield Measure(f"{name}: alerts of any level", sum(run.alerts for run in runs), "")
