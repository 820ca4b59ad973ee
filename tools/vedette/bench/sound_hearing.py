"""The whole path from samples to scans: on other recordings, on a real array, and its cost."""

import csv
import time
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.signal import butter, lfilter, resample_poly

from vedette.arrays import Array
from vedette.bench.harness import Measure, Options
from vedette.geo import signed_deg
from vedette.sensor_ingest.sound.classifier import Classifier
from vedette.sensor_ingest.sound.ears import Ears
from vedette.sensor_ingest.sound.files import SoundFile
from vedette.sensor_ingest.sound.recorded import scans
from vedette.sensor_ingest.sound.spectra import Samples
from vedette.sim.array_sound import from_afar, ring, towards, with_hiss
from vedette.site.sensor import Sensor
from vedette.training.sound.labelled import RATE_HZ, Clip
from vedette.training.sound.scoring import called_drone

TAUGHT = "halmstad"  # the source that trained the shipped model
TALKER_DEG = 15.0
DOUBTED = "clean-1source.flac"  # SRP-PHAT, too, finds its talker 11 degrees from the label


def _sensor(microphones_m: Array) -> Sensor:
    return Sensor(id="array", kind="acoustic", microphones_m=microphones_m.tolist())


def unseen_sources(clips: Sequence[Clip]) -> Iterator[Measure]:
    classifier, rng, array_m = Classifier(), np.random.default_rng(0), ring(6, 0.1)
    for label, source in sorted({(c.label, c.source) for c in clips if c.source != TAUGHT}):
        drone, alone, arrayed = label == "drone", [], []
        for clip in (c for c in clips if (c.label, c.source) == (label, source)):
            samples = clip.samples()
            alone.append(called_drone(classifier, samples[:, None], drone))
            direction = towards(rng.uniform(0, 360), rng.uniform(10, 70))
            heard = with_hiss(from_afar(samples, RATE_HZ, array_m, direction), 20, rng)
            arrayed.append(called_drone(classifier, heard, drone, _sensor(array_m)))
        for how, seconds in (("as recorded", alone), ("array at 20 dB", arrayed)):
            called = np.concatenate(seconds)
            name, share = (
                f"{source} (not blind), {how}: of {len(called)} s,",
                100 * float(called.mean()),
            )
            if drone:
                yield Measure.at_least(f"{name} heard", share, "%", 90)
            else:
                yield Measure.at_most(f"{name} called a drone", share, "%", 3)


def under_other_sounds(clips: Sequence[Clip]) -> Iterator[Measure]:
    """Five seconds of a drone under one other clip. Levels leave out the rumble below 150 Hz."""
    classifier, size = Classifier(), 5 * RATE_HZ
    unseen = [(clip.label, clip.samples()) for clip in clips if clip.source != TAUGHT]
    drones = np.concatenate([samples for label, samples in unseen if label == "drone"])
    others = [np.resize(samples, size) for label, samples in unseen if label != "drone"]
    pieces = drones[: len(drones) // size * size].reshape(-1, size)
    high = butter(2, 150, "high", fs=RATE_HZ)
    for below_db in (0, 10):
        called, order = [], np.random.default_rng(below_db).permutation(len(others))
        for piece, index in zip(pieces, order, strict=False):
            own, other = (each / lfilter(*high, each).std() for each in (piece, others[index]))
            mixed = (own * 10 ** (-below_db / 20) + other).astype(np.float32)
            called += called_drone(classifier, mixed[:, None], True).tolist()
        name = f"drones {below_db} dB under other sounds: of {len(called)} s, heard"
        yield Measure(name, 100 * float(np.mean(called)), "%")


def talkers(options: Options) -> Iterator[Measure]:
    """Speech is no drone, so the threshold is 0. Each bearing goes to the nearest talker."""
    folder, classifier = options.data("array-speech"), Classifier()
    errors_deg, talker_deg, sigmas_deg, sure, count = [], [], [], [], 0
    with (folder / "labels.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        east_m, north_m, truths_deg = (
            np.array(row[name].split(), float)
            for name in ("mic_east_m", "mic_north_m", "source_azimuths_deg")
        )
        sensor = _sensor(np.stack([east_m, north_m, 0 * east_m], axis=1))
        with SoundFile(folder / row["file"]) as sound:
            ears = Ears(sensor, sound.rate_hz, sound.channels, classifier)
            seen = [each for _, heard in scans(ears, sound.blocks(), 0) for each in heard]
        off_deg = signed_deg(np.array([[s.azimuth_deg] for s in seen]) - truths_deg)
        errors_deg += np.abs(off_deg).min(axis=1).tolist()
        sure += [row["file"] != DOUBTED] * len(seen)
        sigmas_deg += [each.sigma_deg for each in seen]
        near = [each[np.abs(each) < TALKER_DEG] for each in off_deg.T]
        talker_deg += [abs(np.median(each)) for each in near if len(each) >= 5]
        count += len(truths_deg)
    name = "real array, speech:"
    yield Measure(f"{name} talkers found, of {count}", len(talker_deg), "")
    yield Measure(f"{name} median error of a talker", float(np.median(talker_deg)), "deg")
    yield Measure(f"{name} median error of a bearing", float(np.median(errors_deg)), "deg")
    inside = np.less(errors_deg, 1.96 * np.array(sigmas_deg))
    yield Measure(f"{name} bearings within 1.96 sigma", 100 * float(inside.mean()), "%")
    yield Measure(f"{name} the same, without {DOUBTED}", 100 * float(inside[sure].mean()), "%")
    far = np.greater(errors_deg, TALKER_DEG)
    yield Measure(f"{name} bearings far from every talker", 100 * float(far.mean()), "%")
    yield Measure(f"{name} median sigma", float(np.median(sigmas_deg)), "deg")


def load(drones: Sequence[Samples]) -> Iterator[Measure]:
    sound, classifier = resample_poly(max(drones, key=len)[: 10 * RATE_HZ], 3, 1), Classifier()
    for count in (6, 16):
        array_m = ring(count, 0.1)
        heard = from_afar(sound, 3 * RATE_HZ, array_m, towards(40, 30))
        heard = with_hiss(heard, 20, np.random.default_rng(0))
        ears, began_s = Ears(_sensor(array_m), 3 * RATE_HZ, count, classifier), time.process_time()
        *_, (last_s, _) = scans(ears, [heard])
        share = 100 * (time.process_time() - began_s) / last_s
        yield Measure(f"{count} microphones at 48 kHz, 10 scans a second", share, "% core")
