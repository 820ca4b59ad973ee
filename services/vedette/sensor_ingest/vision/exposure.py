"""What a picture says of the light, and of the camera's own health."""

import zlib
from collections import deque
from typing import NamedTuple

import numpy as np

from vedette.sensor_ingest.vision.pixels import Picture

# Automatic exposure hides the true level until it runs out, so this is good to a factor of ten.
GREY_LEVELS, DECADES_OF_LUX = (8, 50, 100, 140), (-1, 1, 3, 4)
GLARE_SHARE = 0.1
FROZEN = "its picture is frozen"


class Light(NamedTuple):
    lux: float
    backlit: bool


def light_of(picture: Picture) -> Light:
    sample = picture[::8, ::8]
    sky = np.percentile(sample.max(axis=2), 80)
    lux = 10 ** np.interp(sky, GREY_LEVELS, DECADES_OF_LUX)
    return Light(float(f"{lux:.2g}"), bool((sample.min(axis=2) >= 250).mean() > GLARE_SHARE))


class Blindness:
    """A live picture has noise, so it never repeats itself exactly."""

    def __init__(self, after_s: float) -> None:
        self._after_s = after_s
        self._recent: deque[int] = deque(maxlen=1024)  # a frozen picture, compressed, cycles
        self._well_s: dict[str, float] = {}

    def forget(self) -> None:
        """The pictures so far may come again, as when a file is played once more."""
        self._recent.clear()

    def problem(self, time_s: float, picture: Picture) -> str:
        margin = len(picture) // 8  # a clock that is drawn on the picture goes on ticking
        print_ = zlib.crc32(np.ascontiguousarray(picture[margin:-margin:2]).data)
        sample = picture[margin:-margin:8, ::8]
        faults = {
            "its picture is black": np.count_nonzero(sample > 20) < 0.005 * sample.size,
            "its picture is washed out": np.count_nonzero(sample < 245) < 0.005 * sample.size,
            FROZEN: print_ in self._recent,
        }
        if not faults[FROZEN]:
            self._recent.append(print_)
        for name, present in faults.items():
            if not present or name not in self._well_s:
                self._well_s[name] = time_s
        return next((n for n in faults if time_s - self._well_s[n] >= self._after_s), "")
