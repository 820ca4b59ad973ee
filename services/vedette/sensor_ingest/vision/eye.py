"""The whole path from a picture to a scan. It reads no clock, so files and cameras share it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from vedette.arrays import Array
from vedette.messages.base import SECOND_NS
from vedette.messages.picture import Tracks
from vedette.messages.sensing import CLASSES
from vedette.messages.twin import SensorTask
from vedette.sensor_ingest.source import Seen
from vedette.sensor_ingest.vision import stereo
from vedette.sensor_ingest.vision.cues import Cue, Cues
from vedette.sensor_ingest.vision.exposure import FROZEN, Blindness, Light, light_of
from vedette.sensor_ingest.vision.finder import NONE_FOUND, SHIPPED, Finder, Found, Net, OwnFinder
from vedette.sensor_ingest.vision.follower import Follower
from vedette.sensor_ingest.vision.foreign import ForeignFinder
from vedette.sensor_ingest.vision.lens import Lens, bearings_deg, check_lens
from vedette.sensor_ingest.vision.pixels import Picture
from vedette.sensor_ingest.vision.proposer import distinct
from vedette.sensor_ingest.vision.tracker import Tracker, Trail
from vedette.sensor_ingest.vision.video import Cadence
from vedette.site.sensor import Sensor

THRESHOLD = 0.4
WEAK, CUED = 0.3, 0.6  # of the threshold: to go on with a trail, and where a fused track points
LEAST_CONFIDENCE = 0.5  # under this a thing gets no class, and the mesh takes it for a drone
WINDOWS = 2  # cues searched in one scan; they take turns


class Look(NamedTuple):
    seen: list[Seen]
    boxes: Array  # one for each of `seen`, in pixels
    light: Light | None  # once a second, from a visible camera
    problem: str


class Eye:
    def __init__(self, sensor: Sensor, index: int, site_dir: Path) -> None:
        check_lens(sensor)
        self._sensor, seeing = sensor, sensor.seeing
        model = site_dir / Path(seeing.model).expanduser() if seeing.model else SHIPPED
        self._finder: Finder = (
            OwnFinder(model, seeing.threads)
            if model.is_dir()
            else ForeignFinder(model, seeing.classes, seeing.threads)
        )
        self.sharp_px = self._finder.sharp_px
        self._follower = Follower(Net(model if model.is_dir() else SHIPPED, "follower"))
        self._cues, self.blindness = Cues(sensor, index), Blindness(seeing.frozen_s)
        self._time_s, self._turn = np.inf, 0

    def _start(self, width: int, height: int) -> None:
        self._lens = Lens(self._sensor, width, height)
        self._tracker, self._lighting = Tracker(self._finder, self._follower), Cadence(1)
        shrink = min(1, self._finder.sharp_px / max(width, height))
        afforded_hz = self._finder.pixels_per_s / (width * height * shrink**2)
        self._searching = Cadence(self._sensor.seeing.search_hz or afforded_hz)

    def look(
        self, time_ns: int, frame: Picture, task: SensorTask, tracks: Tracks | None = None
    ) -> Look:
        half, time_s = frame.shape[1] // 2, time_ns / SECOND_NS
        views = [frame[:, :half], frame[:, -half:]] if self._sensor.seeing.stereo else [frame]
        picture = np.ascontiguousarray(views[0])
        if time_s < self._time_s or picture.shape[1::-1] != self._lens.size:
            self._start(*picture.shape[1::-1])
        self._time_s = time_s
        if (problem := self.blindness.problem(time_s, picture)) == FROZEN:
            return Look([], NONE_FOUND.boxes, None, problem)
        threshold = task.threshold(self._sensor.seeing.threshold or THRESHOLD)
        cues = self._cues.at(time_ns, tracks, self._lens)

        def needs(box: Array) -> float:
            cued = any(np.hypot(box[0] - x, box[1] - y) < reach for x, y, reach in cues)
            return threshold * (CUED if cued else 1)

        searched = self._searching.takes(time_s)
        found = self._search(picture, searched, cues, WEAK * threshold)
        trails = self._tracker.update(time_s, picture, found, searched, needs)
        boxes = np.array([(*self._finder.centre(picture, t.box), *t.box[2:]) for t in trails])
        seen = [self._measure(trail, box, views) for trail, box in zip(trails, boxes, strict=True)]
        lit = self._sensor.band == "visible" and self._lighting.takes(time_s)
        return Look(seen, boxes.reshape(-1, 4), light_of(picture) if lit else None, problem)

    def _search(self, picture: Picture, whole: bool, cues: list[Cue], threshold: float) -> Found:
        """Windows about the cues add what a whole search lacks: its absence, or full detail."""
        finder = self._finder
        parts = [finder.search(picture, threshold) if whole else NONE_FOUND]
        if cues and (not whole or max(picture.shape) > finder.sharp_px):
            self._turn = (self._turn + WINDOWS) % len(cues)
            for x, y, reach in (cues[self._turn :] + cues[: self._turn])[:WINDOWS]:
                side = max(finder.window_px, int(2 * reach) + 48)
                left, top = max(0, int(x) - side // 2), max(0, int(y) - side // 2)
                window = np.ascontiguousarray(picture[top : top + side, left : left + side])
                part = finder.search(window, threshold)
                part = part._replace(boxes=part.boxes + np.array([left, top, 0, 0]))
                parts.append(part.pick(np.hypot(*(part.boxes[:, :2] - (x, y)).T) < reach))
        found = Found(*map(np.concatenate, zip(*parts, strict=True)))
        found = found.pick(found.scores >= threshold)
        return found.pick(distinct(found.boxes, found.scores))

    def _measure(self, trail: Trail, box: Array, views: list[Picture]) -> Seen:
        sensor, range_m = self._sensor, np.nan
        [azimuth_deg], [elevation_deg] = bearings_deg(self._lens.rays(box[None, :2]))
        if sensor.seeing.stereo and sensor.baseline_m:
            pair = sensor.baseline_m, sensor.seeing.disparity_px
            range_m = stereo.range_m(views[0], views[1], box, self._lens, *pair)
        # A near object's middle is vague, and a wide lens's pixels are coarse.
        blur_deg = np.degrees(np.hypot(0.3, 0.02 * box[2:].max()) / self._lens.focal_px)
        sure = trail.classes.max() / trail.classes.sum()
        named = sure >= LEAST_CONFIDENCE
        return Seen(
            azimuth_deg,
            elevation_deg,
            range_m,
            sigma_deg=blur_deg if blur_deg > sensor.sigma_deg else np.nan,
            confidence=sure if named else np.nan,
            label=CLASSES[trail.classes.argmax()] if named else "",
        )
