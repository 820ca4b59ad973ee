"""What `high` sensitivity does to the shipped detectors, on real recordings."""

from collections.abc import Iterator

import numpy as np

from vedette.bench.harness import Measure, Options
from vedette.messages.twin import Sensitivity, SensorTask
from vedette.sensor_ingest.sound.classifier import Classifier
from vedette.sensor_ingest.sound.ears import Ears
from vedette.sensor_ingest.sound.recorded import scans
from vedette.sensor_ingest.vision.eye import THRESHOLD
from vedette.sensor_ingest.vision.finder import SHIPPED
from vedette.training.sound.labelled import RATE_HZ, read_clips
from vedette.training.sound.scoring import ONE_MICROPHONE
from vedette.training.vision.evaluation import score_detector
from vedette.training.vision.labelled import find_items

LEVELS: tuple[Sensitivity, ...] = ("medium", "high")
TAUGHT = "halmstad"  # the source that trained the shipped sound model


def run(options: Options) -> Iterator[Measure]:
    clips = [clip for clip in read_clips(options.data("sound")) if clip.source != TAUGHT]
    items = find_items([options.data("images"), options.data("video")])
    videos, classifier = (
        [item for item in items if item.split == "test" and item.moves],
        Classifier(),
    )
    for level in LEVELS:
        task = SensorTask(sensor_id="any", sensitivity=level)
        threshold = task.threshold(ONE_MICROPHONE.hearing.threshold)
        for label in ("drone", "other"):
            reported = []
            for clip in (clip for clip in clips if clip.label == label):
                ears, sound = Ears(ONE_MICROPHONE, RATE_HZ, 1, classifier), clip.samples()[:, None]
                reported += [bool(heard) for _, heard in scans(ears, [sound], threshold)]
            name = f"microphone, {level}: of {len(reported):,} {label} scans, reported"
            yield Measure(name, 100 * float(np.mean(reported)), "%")
        scores = score_detector(videos, SHIPPED, threshold=task.threshold(THRESHOLD))
        frames = sum(map(len, scores.cpu_s.values()))
        yield Measure(f"camera, {level}: drones found", 100 * scores.total().recall, "%")
        for name, tally in (("drones", scores.total()), ("reports of any class", scores.anything)):
            false = 100 * (tally.said - tally.hits) / frames
            yield Measure(f"camera, {level}: false {name} in 100 frames", false, "")
