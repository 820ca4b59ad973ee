"""Makes examples on the training device: pieces of pictures, some with a thing pasted on.

A piece is cut about a spot: a labelled thing, a false alarm, or a clear place that gets a sprite.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from vedette.arrays import Array
from vedette.messages.sensing import CLASSES
from vedette.sensor_ingest.vision.pixels import NOTHING, Picture, cut
from vedette.training.vision import camera, sprites
from vedette.training.vision.atlas import Atlas, along, inverse, pose
from vedette.training.vision.labelled import NO_MARKS, Shot
from vedette.training.vision.scenery import draw_scenery
from vedette.training.vision.scoring import outside_px

# Of all examples, and of the sprites and the backgrounds.
REAL_SHARE, PASTED_SHARE, FALSE_SHARE, EMPTY_SHARE = 0.36, 0.42, 0.18, 0.04
CUT_OUT_SHARE, SCENERY_SHARE = 0.35, 0.3
LEAST_PX = 12  # nothing is shrunk to a smaller box
CLEAR_PX = 40  # from a clear place to any labelled box
BIRD = CLASSES.index("bird")


class Table:
    """Rows of numbers on the device, to be drawn by their weights."""

    def __init__(self, parts: Sequence[tuple[Array, Array, float]], device: Any) -> None:
        """Each part is rows, their weights, and its share of the draws."""
        self.rows = torch.tensor(np.concatenate([part[0] for part in parts])).float().to(device)
        ends = np.concatenate([share * each / each.sum() for _, each, share in parts]).cumsum()
        self._ends = torch.tensor(ends[:-1] / ends[-1]).float().to(device)

    def draw(self, count: int) -> Any:
        return self.rows[torch.searchsorted(self._ends, torch.rand(count, device=self.rows.device))]


class Pieces(NamedTuple):
    squares: Any
    boxes: Any  # [piece, box, 4], in its pixels. The first is the spot's own.
    flying: Any  # [piece, box]: which of those are things that fly
    labels: Any  # of the first box


class Scenes:
    def __init__(self, shots: Sequence[Shot], figures: int, seed: int, device: Any) -> None:
        """`figures` is how many sprites to draw. A place is drawn for every 24."""
        rng, self.device = np.random.default_rng(seed), device
        places = [draw_scenery(rng) for _ in range(1 + figures // 24)]
        self.shots = [*shots, *(Shot(place, *NO_MARKS, "", False) for place in places)]
        self.atlas = Atlas([shot.picture for shot in self.shots], device)
        # A long video must not outweigh many short clips.
        counts = Counter(shot.clip for shot in shots)
        fair = np.array([counts[shot.clip] ** -0.65 for shot in shots])
        made_up = np.full(len(places), SCENERY_SHARE / len(places))
        self.shares = np.concatenate([(1 - SCENERY_SHARE) * fair / fair.sum(), made_up])

        boxes = np.zeros((len(self.shots), max(len(shot.boxes) for shot in shots), 4), np.float32)
        for row, shot in zip(boxes, self.shots, strict=True):
            row[: len(shot.boxes)] = shot.boxes
        self._boxes = torch.from_numpy(boxes).to(device)
        # A spot is a picture's number, a box, a label, and how far it stands out.
        self.things = np.array(
            [
                (at, *box, label, _contrast(shot.picture, box))
                for at, shot in enumerate(shots)
                for box, label in zip(shot.boxes, shot.classes, strict=True)
            ]
        )
        self._clear = np.concatenate([self._clear_spots(rng, at) for at in range(len(self.shots))])
        self.anywhere = Table([self.weighed(self._clear, 1)], device)
        self.learn_from(np.zeros((0, 5)), np.zeros(0))

        real = list(sprites.cut_out(shots))
        every = [sprite for _, sprite in real] + [sprites.drawn(rng) for _ in range(figures)]
        self._sprite_atlas = Atlas([sprite.square for sprite in every], device)
        rows = np.array([(at, *s.size, s.label, s.most_px) for at, s in enumerate(every)])
        weights = np.array([counts[shot.clip] ** -0.65 for shot, _ in real])
        parts = [
            (rows[: len(real)], weights, CUT_OUT_SHARE),
            (rows[len(real) :], np.ones(figures), 1 - CUT_OUT_SHARE),
        ]
        self._sprites = Table(parts, device)

    def _clear_spots(self, rng: np.random.Generator, at: int) -> Array:
        shot = self.shots[at]
        places = rng.random((32, 2)) * shot.picture.shape[1::-1]
        places = places[(outside_px(places, shot.boxes) > CLEAR_PX).all(axis=1)]
        spots = np.tile([at, 0, 0, 28, 20, NOTHING, 60.0], (len(places), 1))
        spots[:, 1:3] = places
        return spots

    def weighed(self, spots: Array, share: float, by: Any = 1) -> tuple[Array, Array, float]:
        return spots, by * self.shares[spots[:, 0].astype(int)], share

    def learn_from(self, alarms: Array, scores: Array) -> None:
        """Adds a proposer's alarms, each a picture's number and a box, if they are false."""
        marked = (self.shots[int(at)].boxes for at in alarms[:, 0])
        apart = map(outside_px, alarms[:, None, 1:3], marked)
        false = np.array([(each > 12).all() for each in apart], bool)
        spots = np.column_stack([alarms, np.tile([NOTHING, 60], (len(alarms), 1))])[false]
        # The surest may be things that nobody labelled, so they weigh no more than the doubtful.
        weights = scores[false].clip(max=0.3)
        made_up = np.array([not self.shots[int(at)].clip for at in spots[:, 0]], bool)
        parts = [
            self.weighed(self.things, REAL_SHARE),
            self.weighed(self._clear, EMPTY_SHARE if len(spots) else EMPTY_SHARE + FALSE_SHARE),
            (spots[made_up], weights[made_up], FALSE_SHARE * SCENERY_SHARE),
            (spots[~made_up], weights[~made_up], FALSE_SHARE * (1 - SCENERY_SHARE)),
        ]
        self._spots = Table(parts, self.device)

    def draw(
        self, count: int, side_px: int, most_px: float, stray_px: float, harsh: float = 1
    ) -> Pieces:
        """Each spot is up to `stray_px` from its piece's middle, and `most_px` across.

        With `harsh` under 1, less is pasted or shrunk, and there is less noise and clutter.
        """
        pasted = round(harsh * PASTED_SHARE * count)
        spots = torch.cat([self.anywhere.draw(pasted), self._spots.draw(count - pasted)])
        which, labels, sizes = spots[:, 0].long(), spots[:, 5].long(), spots[:, 3:5]
        chance, amount = torch.rand(2, count, device=self.device)
        sides = sizes.amax(dim=1)
        steps = (0.25 * torch.randn_like(amount)).exp()
        steps = torch.where(chance < 0.15, 0.3 + 0.45 * amount, steps)  # enlarged video
        steps = torch.where(
            chance > 1 - 0.15 * harsh, 1.2 + 1.5 * amount, steps
        )  # the thing is further off
        steps = steps.minimum((sides / LEAST_PX).clamp(min=1)).maximum(sides / most_px)
        onto = pose(steps, 8 + 17 * (labels == BIRD))
        strays = stray_px * (2 * torch.rand(count, 1, 2, device=self.device) - 1)
        centres = spots[:, 1:3] - along(onto, strays)[:, 0]
        squares = self.atlas.cut(which, centres, onto, side_px)[:, :3]

        marked = self._boxes[which]
        places = along(inverse(onto), marked[:, :, :2] - centres[:, None])
        others = torch.cat([places + side_px / 2, marked[:, :, 2:] / steps[:, None, None]], 2)
        in_view = (places.abs() < side_px / 2 + others[:, :, 2:]).all(dim=2) & (marked[:, :, 2] > 0)
        empty = squares * ~_each(in_view.any(dim=1))
        squares = cluttered(squares, empty.roll(1, 0), harsh * spots[:, 6])

        sizes, contrast = sizes / steps[:, None], spots[:, 6]
        over = self._paste(squares[:pasted], strays[:pasted], most_px)
        squares[:pasted], sizes[:pasted], labels[:pasted], contrast[:pasted] = over
        own = torch.cat([strays + side_px / 2, sizes[:, None]], 2)
        return Pieces(
            camera.vary(squares, harsh * contrast),
            torch.cat([own, others], 1),
            torch.cat([(labels != NOTHING)[:, None], in_view], 1),
            labels,
        )

    def _paste(self, squares: Any, strays: Any, most_px: float) -> tuple[Any, Any, Any, Any]:
        """A sprite on each, in a tone that can be seen there. Also its size, label and contrast."""
        count, side_px = len(squares), squares.shape[-1]
        rows = self._sprites.draw(count)
        which, sizes, labels = rows[:, 0].long(), rows[:, 1:3], rows[:, 3].long()
        size, haze = torch.rand(2, count, device=self.device)
        least = LEAST_PX + 3 * rows[:, 4].isinf()  # a drawn box is looser, and its lines thinner
        sides = least * (rows[:, 4].clamp(max=most_px) / least) ** size
        steps = sizes.amax(dim=1) / sides
        onto = pose(steps, 7 + 15 * (labels == BIRD))
        centres = sprites.SIDE_PX / 2 - along(onto, strays)[:, 0]
        sprite = self._sprite_atlas.cut(which, centres, onto, side_px)
        paint, cover = sprite[:, :3], sprite[:, 3:] / 255

        def under(values: Any) -> Any:
            return values.sum(dim=(2, 3), keepdim=True) / (cover.sum((2, 3), keepdim=True) + 1e-3)

        grey, tone = squares.mean(dim=1, keepdim=True), paint.mean(dim=1, keepdim=True)
        behind = under(cover * squares)
        level = behind.mean(dim=1, keepdim=True)
        rough = under(cover * (grey - level).square()).sqrt()
        colourful = ((behind - level).abs().amax(dim=1, keepdim=True) / 8).clamp(max=1)
        paint = (cover * behind).lerp(tone.lerp(paint, colourful), 1 - 0.6 * _each(haze) ** 2)
        lead, needed = under(paint.mean(dim=1, keepdim=True)) - level, 24 + 2.6 * rough
        way = torch.where((level + needed.copysign(lead) - 128).abs() < 128, lead, 128 - level)
        shift = (needed.copysign(way) - lead) * (lead.abs() < needed)
        change = paint + cover * (shift - squares)
        contrast = change.abs().amax(dim=(1, 2, 3)).clamp(min=1)
        return (squares + change).clamp(0, 255), sizes / steps[:, None], labels, contrast


def _each(values: Any) -> Any:
    return values[:, None, None, None]


def cluttered(squares: Any, other: Any, contrast: Any) -> Any:
    """Lays `other` faintly over about half of them."""
    other = other - other.mean(dim=(2, 3), keepdim=True)
    amount = (1.7 * torch.rand_like(contrast) - 0.7).clamp(min=0)
    spread = other.square().mean(dim=(1, 2, 3)).sqrt()
    return squares + other * _each((0.22 * amount * contrast / (spread + 0.1)).clamp(max=1))


def _contrast(picture: Picture, box: Array) -> float:
    """How far a thing stands out from what is around it, in grey levels."""
    square = cut(picture, box[0], box[1], np.eye(2) * box[2:].max() / 32).astype(np.float32)
    return max(1, float(np.abs(square[8:24, 8:24] - np.median(square, axis=(0, 1))).max()))
