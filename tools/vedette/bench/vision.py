"""The shipped picture models on the test clips. `--full` adds folds and distillations."""

from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np

from vedette.bench.harness import Measure, Options
from vedette.sensor_ingest.vision.finder import SHIPPED, Net
from vedette.sensor_ingest.vision.follower import Follower
from vedette.training.vision.evaluation import score_detector, score_followers
from vedette.training.vision.labelled import find_items

BANDS = {"visible": "V_", "thermal": "IR_"}


def run(options: Options) -> Iterator[Measure]:
    items = find_items([options.data("images"), options.data("video")])
    videos = [item for item in items if item.split == "test" and item.moves]
    stills = [item for item in items if item.split == "test" and not item.moves]
    for name, chosen in (("videos", videos), ("stills", stills)):
        scores = score_detector(chosen, SHIPPED)
        # One of the tracker's rules came from these clips' errors, so they cannot show the aim met.
        yield Measure(f"drone F1, {len(chosen)} test {name}, not held out", scores.total().f1, "")
        yield Measure(f"drone precision, {name}", scores.total().precision, "")
        yield Measure(f"drone recall, {name}", scores.total().recall, "")
        for band, prefix in BANDS.items():
            yield Measure(f"drone F1, {band} {name}", scores.total(prefix).f1, "")
        yield Measure(f"recall of anything that flies, {name}", scores.anything.recall, "")
        if chosen is videos:
            rate_hz = 1 / float(np.mean(scores.cpu_s[640, 512]))
            yield Measure.at_least("whole path at 640 x 512, one core", rate_hz, "frames/s", 30)
    if options.full:
        sparse = score_detector(videos, SHIPPED, search_hz=5)
        yield Measure("drone F1, videos, searching 5 frames in 30", sparse.total().f1, "")
        yield Measure("whole path then", 1 / float(np.mean(sparse.cpu_s[640, 512])), "frames/s")
    hits, apart_px = score_followers(videos, [Follower(Net(SHIPPED, "follower")), None])
    for at, name in enumerate(("the follower", "a box that stays put")):
        yield Measure(f"{name}, alone for 1 s: hits", 100 * hits[at], "%")
        yield Measure(f"{name}, alone for 1 s: from the centre", apart_px[at], "px")
    size_mb = sum(path.stat().st_size for path in SHIPPED.glob("*.onnx")) / 1e6
    yield Measure.at_most("picture models together", size_mb, "MB", 18)
    if find_spec("torch"):
        from vedette.bench import vision_distilling, vision_folds

        yield from vision_distilling.speeds()
        if options.full:
            yield from vision_folds.cross_validate(options, items)
            yield from vision_distilling.compare(options, items)
