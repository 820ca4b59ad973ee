"""Sensor models fitted to one real flight, and tried on the next."""

from collections.abc import Iterator

import numpy as np

from vedette.bench.harness import Measure, Options
from vedette.bench.plots import plot, write_table
from vedette.sensing.detection import detection_probability
from vedette.sim.scenario import Behaviour
from vedette.site.load import load_site
from vedette.site.sensor import Sensor
from vedette.tables.observations import read_observations
from vedette.tables.paths import read_truth
from vedette.training.policy.fitting import Fit, fit_sensors

FLIGHTS = ("1_1", "1_3", "2_1", "parrot_a")
FITTED_ON, TRIED_ON = FLIGHTS[:2]
KEYS = ("sigma_deg", "sigma_range_m", "p_detect", "max_range_m", "clutter_per_scan")


def run(options: Options) -> Iterator[Measure]:
    fits: dict[tuple[str, str], tuple[Sensor, Fit]] = {}
    rows = []
    for flight in FLIGHTS:
        folder = options.data(f"radar-flights/scenario_{flight}")
        site = load_site(folder / "site.yaml")
        recording = read_observations(folder / "observations.csv", site)
        found = fit_sensors(site, recording, read_truth(folder / "truth.csv"))
        for sensor, fit in zip(site.sensors, found, strict=True):
            fits[flight, sensor.id] = sensor, fit
            if b := fit.behaviour:
                biases = b.bias_azimuth_deg[0], b.bias_range_m[0]
                rows.append([flight, sensor.id, fit.hits, *biases, *(getattr(b, k) for k in KEYS)])
    header = ["flight", "sensor", "hits", "bias_azimuth_deg", "bias_range_m", *KEYS]
    write_table(options.out_dir / "twin-fits.md", header, rows)

    with plot(options.out_dir / "twin-fits.png", columns=2) as panels:
        for axes, name in zip(panels, ("alvira", "venus"), strict=True):
            sensor, fitted = fits[FITTED_ON, name]
            later = fits[TRIED_ON, name][1]
            range_m, caught = later.scans[later.scans[:, 0].argsort()].T
            assert fitted.behaviour
            scores = {}
            for label, model in (("as stated", Behaviour()), ("fitted", fitted.behaviour)):
                really = model.really(sensor)
                chance = model.p_detect * detection_probability(really, range_m)
                axes.plot(range_m, chance, label=label)
                error = (later.misses["azimuth_deg"] - model.bias_azimuth_deg[0]) / really.sigma_deg
                scores[label] = (
                    np.mean((chance - caught) ** 2),
                    abs(np.mean(error)) * really.sigma_deg,
                )
            parts = np.array_split(np.c_[range_m, caught], 8)
            axes.plot(*np.array([part.mean(axis=0) for part in parts]).T, "ko", label="next flight")
            axes.set(title=name, xlabel="range m", ylabel="chance of detection", ylim=(0, 1))
            axes.legend()
            for at, (what, unit) in enumerate(
                (("detection's Brier score", ""), ("bias left", "deg"))
            ):
                title = f"{name}, next flight: {what} (target: as stated)"
                yield Measure.at_most(title, scores["fitted"][at], unit, scores["as stated"][at])
