"""Patches of tissue, labelled with where writing lies over them."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from edgegastro.base.aliases import Array
from edgegastro.training.data import appearance
from edgegastro.training.screens import stills
from edgegastro.training.screens.lettering import overlap, random_ink, stamp
from edgegastro.training.screens.whole_screens import random_background, random_colour

SIDE = 128  # the network has no layer that sees further, so patches teach it as well as screens
WRITING = 255
CLEAR = 30  # grey levels of contrast, below which a line need not be found


class WritingComposer:
    """`tissue` must be free of writing, and at about the scale of the network's input.

    Most of what it writes is single short `words`. From `lines` alone, a network learns to tell
    writing from highlights by its length, and passes over initials and ages.
    """

    def __init__(
        self, tissue: Sequence[Array], lines: Sequence[Array], words: Sequence[Array]
    ) -> None:
        self.tissue, self.lines, self.words = tissue, lines, words
        # Highlights are what passes for writing, so stills rich in them are drawn more often.
        glitter = np.array([(_bright_spots(one) > 60).mean() for one in tissue]) ** 0.75
        self._cumulative = np.cumsum(glitter + 0.3 * glitter.mean() + 1e-6)

    def compose(self, rng: Generator) -> tuple[Array, Array]:
        """A patch, and its label: WRITING over the box of each line, UNKNOWN or 0."""
        patch, rim = self._scene(rng)
        label = np.zeros((SIDE, SIDE), np.uint8)
        if rng.random() < 0.25:
            corner = rng.integers((-SIDE // 3, -8), (SIDE - 20, SIDE - 8))
            rows = stills.pick([1, 1, 2, 3, 4], rng)
            _write(patch, label, [stills.pick(self.lines, rng) for _ in range(rows)], corner, rng)
        for _ in range(stills.pick([0, 0, 1, 2, 3, 4], rng)):
            word = stills.pick(self.words if rng.random() < 0.9 else self.lines, rng)
            is_cut = len(rim) and rng.random() < 0.5
            centre = stills.pick(rim, rng) if is_cut else rng.integers(0, SIDE, 2)
            x, y = centre
            if not label[max(0, y - 12) : y + 12, max(0, x - 20) : x + 20].any():
                _write(patch, label, [word], centre, rng, centred=True)
        if rng.random() < 0.5:
            patch = cv2.GaussianBlur(patch, (3, 3), rng.uniform(0.3, 0.8))
        if rng.random() < 0.4:
            quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 95))]
            encoded = cv2.imencode(".jpg", patch[..., ::-1], quality)[1]
            patch = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))[..., ::-1].copy()
        return patch, label

    def _tissue(self, rng: Generator) -> Array:
        drawn = np.searchsorted(self._cumulative, rng.random() * self._cumulative[-1])
        source = self.tissue[drawn]
        share = SIDE / np.sqrt(source[..., 0].size) * np.exp(rng.uniform(-0.7, 0.55))
        return stills.random_view(source, (SIDE, SIDE), share, rng)

    def _scene(self, rng: Generator) -> tuple[Array, list[Array]]:
        """A patch without writing, and the points where the aperture's edge runs down it."""
        patch, rim = self._tissue(rng), []
        if rng.random() < 0.35:  # with the highlights of another still as well
            spots = _bright_spots(self._tissue(rng))
            patch = cv2.addWeighted(patch, 1, cv2.merge([spots] * 3), rng.uniform(0.8, 2), 0)
        if rng.random() < 0.5:
            patch = stills.in_another_procedure(patch, rng)
        if rng.random() < 0.5:
            patch = appearance.random_light(patch, rng)
        if rng.random() < 0.3:
            patch = stills.sharpened(patch, rng)
        if rng.random() < 0.3:
            inside = _across_an_edge(rng)
            patch = cv2.copyTo(patch, inside, random_background((SIDE, SIDE), rng))
            rim = list(np.argwhere(np.diff(inside[::4]).T) * (1, 4))
        if rng.random() < 0.15:
            start, end = rng.integers(-SIDE // 2, SIDE * 3 // 2, (2, 2)).tolist()
            cv2.rectangle(patch, start, end, random_colour(rng).tolist(), cv2.FILLED)
        return patch, rim


def _across_an_edge(rng: Generator) -> Array:
    """A patch of an aperture's mask, through which its edge runs."""
    aperture = np.pad(stills.random_aperture((3 * SIDE, 3 * SIDE), rng), SIDE)
    outline = cv2.findContours(aperture, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0][0]
    x, y = outline[rng.integers(len(outline)), 0] - rng.integers(4, SIDE - 4, 2)
    return aperture[y : y + SIDE, x : x + SIDE]


def _write(
    patch: Array,
    label: Array,
    lines: Sequence[Array],
    place: Array,
    rng: Generator,
    *,
    centred: bool = False,
) -> None:
    """Write lines under one another, in one style. `place` is the first's corner or centre."""
    height = np.exp(rng.uniform(np.log(6), np.log(44 if rng.random() < 0.2 else 20)))
    stretch, ink = np.exp(rng.uniform(-0.5, 0.3)), random_ink(rng)
    edge, weight, opacity = rng.random(), rng.random(), min(1, rng.uniform(0.5, 2.5))
    x, y = place.tolist()
    for line in lines:
        line = cv2.dilate(line, np.ones((2, 2), np.uint8)) if weight < 0.12 else line
        size = max(2, round(line.shape[1] * height / len(line) * stretch)), round(height)
        coverage = cv2.resize(line, (2 * size[0], 2 * size[1]))
        coverage = cv2.resize(coverage, size, interpolation=cv2.INTER_AREA)
        if centred:
            x, y = x - size[0] // 2, y - size[1] // 2
        before = overlap(patch, coverage, x, y)[0].copy()
        if edge < 0.22:  # an outline or a shadow
            shadow = cv2.dilate(coverage, stills.NEIGHBOURS) if edge < 0.12 else coverage
            offset = int(edge >= 0.12)
            stamp(patch, shadow, x + offset, y + offset, np.full(3, 255 * (ink.max() < 100)))
        stamp(patch, cv2.convertScaleAbs(coverage, alpha=opacity), x, y, ink)
        if before.size:
            contrast = (
                cv2.absdiff(before, overlap(patch, coverage, x, y)[0]).max(axis=0).max(axis=1)
            )
            _label(overlap(label, coverage, x, y)[0], contrast, size[1])
        y += round(height * rng.uniform(1.15, 2))


def _label(box: Array, contrast: Array, height: int) -> None:
    """Less than a character, or ink in the colour of its ground, may go either way."""
    nearby = cv2.dilate(contrast[None], np.ones((1, height | 1), np.uint8))[0]
    is_sliver = len(box) < 0.6 * height or box.shape[1] < max(6, 0.55 * height)
    sure = (nearby > CLEAR) & (not is_sliver)
    np.maximum(box, np.where(sure, WRITING, stills.UNKNOWN).astype(np.uint8), out=box)


def _bright_spots(picture: Array) -> Array:
    spots = cv2.morphologyEx(picture[..., 2], cv2.MORPH_TOPHAT, np.ones((7, 7), np.uint8))
    return cv2.threshold(spots, 25, 0, cv2.THRESH_TOZERO)[1]
