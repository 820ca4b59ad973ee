from collections import Counter
from pathlib import Path

import pytest

from vedette.training.vision.folds import NEIGHBOURS, folds
from vedette.training.vision.labelled import Item
from vedette.training.vision.scoring import Tally, f1_interval


def test_each_clip_is_tested_once_and_far_from_the_clips_that_train():
    clips = [f"{series}_{number}" for series in ("yard", "roof") for number in range(1, 31)]
    items = [
        Item(Path(clip + kind), clip, "test", {}) for clip in clips for kind in (".png", ".mp4")
    ]
    tested = Counter()
    for fold in folds(items):
        splits = {(item.clip, item.split) for item in fold}
        assert len(splits) == len(clips)
        tested.update(clip for clip, split in splits if split == "test")
        for series in ("yard", "roof"):
            train, test = (
                [int(clip[5:]) for clip, split in splits if (clip[:4], split) == (series, wanted)]
                for wanted in ("train", "test")
            )
            assert len(test) == 10
            assert min(abs(a - b) for a in train for b in test) == NEIGHBOURS + 1
    assert tested == Counter(clips)


def test_the_interval_narrows_with_more_clips_and_not_with_more_frames():
    def interval(clips, frames):
        right, wrong = Tally(frames, frames, frames), Tally(0, frames, frames)
        return f1_interval([right, wrong] * (clips // 2))

    assert interval(100, 1) == interval(100, 300) == pytest.approx((0.4, 0.6), abs=0.011)
    assert interval(400, 1) == pytest.approx((0.45, 0.55), abs=0.006)
