"""What a model found, and how it is read off the small logit map."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from itertools import chain

import cv2
import numpy as np

from edgegastro.base.aliases import Array, Box
from edgegastro.imaging.field_of_view import FieldOfView
from edgegastro.imaging.letterbox import canvas_in_source
from edgegastro.imaging.outlines import extent_of, fill_rings, trace_regions
from edgegastro.models.activations import logit, sigmoid, softmax
from edgegastro.models.boxes import read_boxes
from edgegastro.models.manifest import BACKGROUND, Manifest

Extent = tuple[float, float, float, float]  # a box whose edges may lie between pixels
MAX_VOTING_PLACES = 4096  # a larger region is sampled to name its class
TIE = 1e-4  # where two classes are exactly level, the place must not go unmarked


@dataclass(frozen=True, eq=False)
class Lesion:
    """One marked region, in source pixels. (0, 0) is the top left corner of the top left pixel.

    Attributes:
        box: Its bounding box, as left, top, right and bottom.
        score: The mean probability inside the outline, or a detector's confidence.
        outline: Its border, as N x 2 float32 points (x, y).
        holes: The borders of any unmarked areas inside it.
        id: The number that a `Stream` gives it while it is tracked. None for a single picture.
        label: Its class, such as `polyp`. None only in results that were stored without one.
    """

    box: Box
    score: float
    outline: Array = field(repr=False)
    holes: tuple[Array, ...] = field(default=(), repr=False)
    id: int | None = None
    label: str | None = None


@dataclass(frozen=True, eq=False)
class Result:
    """The lesions of one picture.

    Attributes:
        lesions: The marked regions, best first.
        width: The picture's width in pixels.
        height: The picture's height in pixels.
        view: The field of view that the model was shown, if there was one.
        classes: The kinds of lesion that the model tells apart.
    """

    lesions: list[Lesion]
    width: int
    height: int
    view: FieldOfView | None = field(repr=False)
    classes: tuple[str, ...] = field(default=(), kw_only=True)

    @cached_property
    def mask(self) -> Array:
        """An H x W bool array that is True inside the lesions. It is made on first use."""
        return self._filled(self.lesions)

    def mask_of(self, label: str) -> Array:
        """Make an H x W bool array that is True inside the lesions of one class."""
        return self._filled([lesion for lesion in self.lesions if lesion.label == label])

    def _filled(self, lesions: list[Lesion]) -> Array:
        canvas = np.zeros((self.height, self.width), bool)
        for lesion in lesions:
            fill_rings(canvas, [lesion.outline, *lesion.holes])
        return canvas


def find_lesions(
    logits: Array,
    box: Extent,
    threshold: float,
    min_area: float,
    outline_threshold: float = 1.0,
    *,
    label: str | Callable[[Array], str] | None = None,
    lead: Array | None = None,
) -> list[Lesion]:
    """Outline the regions of a logit map whose probability is above a threshold.

    Args:
        logits: A segmenter's map of one class, or of all classes together.
        box: The part of the source picture that the map covers.
        threshold: A probability above 0 and below 1.
        min_area: The smallest region to keep, as a share of the map.
        outline_threshold: If this is lower than `threshold`, outlines are drawn here, around the
            regions that pass `threshold` somewhere.
        label: The lesions' class, or a function that names it from a region's flat indices.
        lead: By how much this class leads the others. Regions end where that falls to 0.

    Returns:
        The lesions in source pixels, best first.
    """
    is_past_threshold = logits > logit(threshold)
    if not np.count_nonzero(is_past_threshold):
        return []
    level = logit(min(threshold, outline_threshold))
    heights = logits if lead is None else np.minimum(logits, lead + np.float32(level))
    rows, columns = logits.shape
    origin = np.array(box[:2], np.float32)
    cell = np.array([(box[2] - box[0]) / columns, (box[3] - box[1]) / rows], np.float32)
    inside = heights > level
    regions = cv2.connectedComponents(inside.view(np.uint8))[1]
    (places,) = inside.ravel().nonzero()
    owners, values = regions.take(places).astype(np.intp), logits.take(places)
    sums, areas = np.bincount(owners, sigmoid(values)), np.bincount(owners)
    marked_places = np.bincount(owners, is_past_threshold.take(places))
    lesions = []
    # An imported model's map can be as large as its input, so only the marked part is traced.
    x, y, width, height = cv2.boundingRect(inside.view(np.uint8))
    left, top = max(0, x - 1), max(0, y - 1)
    window = heights[top : y + height + 1, left : x + width + 1]
    origin += cell * np.array([left, top], np.float32)
    for rings, column, row in trace_regions(window, level, min_area * logits.size):
        outline, *holes = (ring * cell + origin for ring in rings)
        extent, region = extent_of(outline), regions[top + row, left + column]
        if marked_places[region] and _has_area(extent):
            name = label(places[owners == region]) if callable(label) else label
            score = float(sums[region] / areas[region])
            lesions.append(Lesion(extent, score, outline, tuple(holes), label=name))
    return _best_first(lesions)


def read_lesions(
    logits: Array, box: Box, manifest: Manifest, threshold: float | None = None
) -> list[Lesion]:
    """Read the lesions off the output of any lesion model.

    Args:
        logits: The network's output, in the shape that its task states.
        box: The part of the source picture that the network was shown.
        manifest: The model's manifest.
        threshold: A checked threshold, in place of the model's own.

    Returns:
        The lesions in source pixels, each with its label, best first.
    """
    threshold = threshold or manifest.threshold
    read = _read_detections if manifest.detector else _read_maps
    if not manifest.is_letterboxed:
        return read(logits, box, manifest, threshold)
    lesions = read(logits, canvas_in_source(box, manifest.input_size), manifest, threshold)
    clipped = (_clipped(lesion, box) for lesion in lesions)
    return [lesion for lesion in clipped if _has_area(lesion.box)]


def any_lesion_logits(logits: Array, manifest: Manifest) -> Array:
    """Reduce a segmenter's output to one map, of a lesion of any class."""
    if logits.ndim == 2:
        return logits
    if manifest.has_lesion_map:
        return logits[0]
    maps = dict(zip(manifest.classes, logits, strict=True))
    likeliest = reduce(np.maximum, (maps[name] for name in manifest.lesion_classes))
    # At a threshold of 0.5, the difference marks each place with its likeliest class.
    return likeliest if manifest.overlapping else likeliest - maps[BACKGROUND]


def _read_maps(logits: Array, box: Extent, manifest: Manifest, threshold: float) -> list[Lesion]:
    find = partial(
        find_lesions,
        box=box,
        threshold=threshold,
        min_area=manifest.min_area,
        outline_threshold=manifest.outline_threshold,
    )
    names = manifest.lesion_classes
    if logits.ndim == 2:
        return find(logits, label=names[0])
    if manifest.has_lesion_map:
        maps = logits[1:]
    else:
        maps = logits[[name != BACKGROUND for name in manifest.classes]]
        if manifest.overlapping:
            found = (find(one, label=name) for name, one in zip(names, maps, strict=True))
            return _best_first(chain.from_iterable(found))
    odds = any_lesion_logits(logits, manifest)
    by_place = maps.reshape(len(maps), -1)

    def likeliest(places: Array) -> str:
        some = places[:: 1 + len(places) // MAX_VOTING_PLACES]
        return names[int(softmax(by_place.take(some, axis=1)).sum(axis=1).argmax())]

    wholes = find(odds, label=likeliest)
    if not wholes or (manifest.has_lesion_map and not manifest.overlapping):
        return wholes
    is_inside = odds.ravel() > logit(min(threshold, manifest.outline_threshold))
    shown = _classes_shown(by_place.compress(is_inside, axis=1), manifest.overlapping)
    if len(shown) == 1:
        return wholes
    parts = [
        part
        for index in shown
        for part in find(odds, label=names[index], lead=_lead(maps, index, manifest.overlapping))
    ]
    # Doubt about its class must not lose a lesion whose parts are all too small.
    lost = [one for one in wholes if not any(_holds(one.box, part.box) for part in parts)]
    return _best_first(parts + lost)


def _classes_shown(logits: Array, overlapping: bool) -> list[int]:
    """List the classes that some place has, from logits of classes x places."""
    shows = logits == logits.max(axis=0)
    if overlapping:
        shows |= logits > 0
    return np.flatnonzero(shows.any(axis=1)).tolist()


def _lead(maps: Array, index: int, overlapping: bool) -> Array:
    """Make a map that is above 0 where a class is the likeliest, or overlaps and is likely."""
    lead = maps[index] - reduce(np.maximum, [*maps[:index], *maps[index + 1 :]]) + TIE
    return np.maximum(lead, maps[index]) if overlapping else lead


def _holds(outer: Box, inner: Box) -> bool:
    x, y = (inner[0] + inner[2]) / 2, (inner[1] + inner[3]) / 2
    return outer[0] <= x <= outer[2] and outer[1] <= y <= outer[3]


def _read_detections(
    output: Array, box: Extent, manifest: Manifest, threshold: float
) -> list[Lesion]:
    origin = np.array(box[:2], np.float32)
    scale = np.array([box[2] - box[0], box[3] - box[1]], np.float32)
    lesions = []
    for found in read_boxes(output, manifest, threshold):
        extent = extent_of(found.corners.clip(0, 1) * scale + origin)
        outline, *holes = (ring.clip(0, 1) * scale + origin for ring in found.rings)
        if _has_area(extent):
            lesions.append(Lesion(extent, found.score, outline, tuple(holes), label=found.label))
    return lesions


def _clipped(lesion: Lesion, box: Box) -> Lesion:
    """Cut off what lies on a letterbox's bars."""
    low, high = np.array(box, np.float32).reshape(2, 2)
    outline, *holes = (ring.clip(low, high) for ring in (lesion.outline, *lesion.holes))
    extent = extent_of(np.reshape(lesion.box, (2, 2)).clip(low, high))
    return replace(lesion, box=extent, outline=outline, holes=tuple(holes))


def _has_area(box: Box) -> bool:
    return box[2] > box[0] and box[3] > box[1]


def _best_first(lesions: Iterable[Lesion]) -> list[Lesion]:
    return sorted(lesions, key=lambda lesion: -lesion.score)
