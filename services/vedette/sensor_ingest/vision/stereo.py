"""Range from a pair of views: two like lenses, parallel, the second `baseline_m` to the right."""

import cv2
import numpy as np

from vedette.arrays import Array
from vedette.sensor_ingest.vision.lens import Lens
from vedette.sensor_ingest.vision.pixels import Picture, cut

NEAREST_M = 3.0
ROW_SLACK_PX = 3
LEAST_MATCH, LEAST_LEAD = 0.7, 0.08
LEAST_DISPARITY_PX = 1.0  # under this, the range could as well be infinite


def range_m(
    left: Picture, right: Picture, box: Array, lens: Lens, baseline_m: float, offset_px: float
) -> float:
    """From the left lens. NaN unless one place in the right view clearly matches."""
    half = int(np.clip(0.4 * box[2:].max(), 5, 40))
    most = int(min(lens.focal_px * baseline_m / NEAREST_M, left.shape[1] / 3)) + 2
    x, y = np.floor(box[:2]) + 0.5
    template = cut(left, x, y, np.eye(2), 2 * half + 1)
    # Disparities from `most` down to -3, so that a far thing is still a peak, and is found far.
    size = (2 * half + 4 + most, 2 * (half + ROW_SLACK_PX) + 1)
    corner = (x - 0.5 - half - most - offset_px, y - 0.5 - half - ROW_SLACK_PX)
    shift = np.column_stack([np.eye(2), np.negative(corner)])
    strip = cv2.warpAffine(right, shift, size, borderMode=cv2.BORDER_REPLICATE)
    matches = cv2.matchTemplate(strip, template, cv2.TM_CCOEFF_NORMED)
    row, at = map(int, np.unravel_index(matches.argmax(), matches.shape))
    along, best = matches[row], matches[row, at]
    rivals = matches[:, np.abs(np.arange(len(along)) - at) > half]
    if not 0 < at < len(along) - 1 or best < max(LEAST_MATCH, rivals.max(initial=0) + LEAST_LEAD):
        return np.nan
    before, after = along[at - 1], along[at + 1]
    disparity = most - at - (before - after) / (2 * min(before + after - 2 * best, -1e-6))
    if disparity < LEAST_DISPARITY_PX:
        return np.nan
    first, second = lens.rays(np.array([box[:2], box[:2] - (disparity, 0)]))
    # The sine rule, with each ray's angle from the baseline.
    near, far = np.arccos(first[0]), np.arccos(second[0])
    return float(baseline_m * np.sin(far) / np.sin(far - near))
