"""Scores a classifier as a node uses it, second by second."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from vedette.sensor_ingest.sound.classifier import Classifier
from vedette.sensor_ingest.sound.ears import Ears
from vedette.sensor_ingest.sound.recorded import scans
from vedette.sensor_ingest.sound.spectra import Samples
from vedette.site.sensor import Sensor
from vedette.training.sound.labelled import RATE_HZ, Clip

ONE_MICROPHONE = Sensor(id="microphone", kind="acoustic")


def called_drone(
    classifier: Classifier, samples: Samples, drone: bool, sensor: Sensor = ONE_MICROPHONE
) -> NDArray[np.bool_]:
    """For each second. A drone's needs most of its scans; for another sound's, one is enough."""
    ears, seconds = Ears(sensor, RATE_HZ, samples.shape[1], classifier), defaultdict(list)
    for time_s, heard in scans(ears, [samples]):
        seconds[int(time_s)].append(bool(heard))
    shares = np.array([np.mean(each) for each in seconds.values()])
    return np.asarray(shares[: max(round(len(samples) / RATE_HZ), 1)] > (0.5 if drone else 0))


def score(
    classifier: Classifier, clips: Iterable[Clip], group: Callable[[Clip], str]
) -> dict[tuple[str, str], NDArray[np.bool_]]:
    """The seconds of each label and group."""
    seconds = defaultdict(list)
    for clip in clips:
        called = called_drone(classifier, clip.samples()[:, None], clip.label == "drone")
        seconds[clip.label, group(clip)].append(called)
    return {key: np.concatenate(each) for key, each in sorted(seconds.items())}
