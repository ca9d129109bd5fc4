"""Score a segmenter on annotated and lesion-free images."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, pstdev

import numpy as np

from edgegastro.base.aliases import Array, Progress, no_progress
from edgegastro.base.parallel import map_in_order
from edgegastro.datasets.sample import Sample
from edgegastro.datasets.truth import Truth
from edgegastro.evaluation.curve import (
    CURVE_THRESHOLDS,
    CurvePoint,
    ImageOutcome,
    mean_or_none,
    summarise_threshold,
)
from edgegastro.evaluation.folders import folder_means
from edgegastro.evaluation.ignored import without_ignored_marks
from edgegastro.evaluation.intervals import Interval, bootstrap_interval, share_interval
from edgegastro.evaluation.lesion_classes import (
    ImageClasses,
    LesionClassScores,
    compare_classes,
    summarise_classes,
)
from edgegastro.evaluation.metrics import (
    METRICS,
    Confusion,
    Counts,
    confusion,
    count_boxes,
    lesions_found,
)
from edgegastro.evaluation.runner import ModelRunner
from edgegastro.evaluation.sweep import Overlap, sweep_thresholds
from edgegastro.models.detection import infer_logit_map
from edgegastro.models.lesions import Result
from edgegastro.models.manifest import SENSITIVITIES, Manifest
from edgegastro.screen.finder import view_of_still

# The share of the frame that the true mask covers: above the first value, and up to the second.
SIZE_CLASSES = {"small": (0.0, 0.02), "medium": (0.02, 0.2), "large": (0.2, 1.0)}


@dataclass(frozen=True)
class ImageScore:
    """The scores of one image.

    Attributes:
        image: Its path.
        marked: Whether it got any mark.
        pixels: The counts of right and wrong pixels.
        metrics: Dice, IoU and the rest. None without a lesion, or if only boxes are annotated.
        lesions: How many separate lesions are annotated.
        lesions_found: How many of those the marks find.
        boxes: The boxes found and missed, and the false marks. None unless boxes are annotated.
        has_lesion: Whether a mask, a box or the folder's name says that it shows a lesion.
        missed: Whether it shows a lesion and no mark touches one. Where only the folder's name
            tells of the lesion, any mark counts as touching it.
        classes: The true and the given classes. None unless the model has several, and the image
            has no lesion without one of them.
        group: Its patient, case or sequence, if that is known.
    """

    image: str
    marked: bool
    pixels: Confusion
    metrics: dict[str, float] | None
    lesions: int
    lesions_found: int
    boxes: Counts | None
    has_lesion: bool
    missed: bool
    classes: ImageClasses | None = None
    group: str | None = None


@dataclass(frozen=True)
class SizeScores:
    """The scores of the images whose lesion masks are in one of the `SIZE_CLASSES`.

    Attributes:
        images: How many there are.
        dice: Their mean Dice.
        lesion_images_missed: The share in which no mark touches a lesion.
    """

    images: int
    dice: float | None
    lesion_images_missed: float | None


@dataclass(frozen=True)
class GroupScores:
    """The scores of one patient, case or sequence.

    Attributes:
        images: How many images it has.
        dice: The mean Dice of those with a lesion's mask.
        lesion_images_missed: The share of those with a lesion in which no mark touches one.
        lesion_free_marked: The share of the others that get a mark.
    """

    images: int
    dice: float | None
    lesion_images_missed: float | None
    lesion_free_marked: float | None


@dataclass(frozen=True)
class Scores:
    """A segmenter's scores. A table is empty and a figure is None where nothing measured it.

    Attributes:
        images: How many images were scored.
        dice: The mean Dice of the images with a lesion's mask.
        iou: Their mean intersection over union.
        per_image_mean: The mean of each metric over those images.
        per_image_deviation: The standard deviation of each.
        pooled: Each metric over all the pixels of those images together.
        boxes: Recall, precision and F1 on the images that are annotated with boxes.
        lesions: How many separate lesions are annotated.
        lesion_recall: The share of those that the marks find.
        lesion_free_images: How many images show no lesion.
        lesion_free_marked: The share of those that get a mark.
        lesion_images_marked: The share of the other images that get a mark anywhere.
        marked_share: The share of all images that get a mark.
        intervals: 95% confidence intervals of the main figures.
        per_image: The scores of each image.
        threshold: The threshold at which all of these were measured.
        lesion_images_missed: The share of images with a lesion in which no mark touches one.
        worst_folder_dice: The mean Dice of the worst folder. Small folders are pooled.
        worst_folder_marked: The share of lesion-free images marked in the worst folder.
        by_size: The scores for `small` (up to 2% of the frame), `medium` and `large` (over a
            fifth of the frame) lesions.
        operating_points: The scores at each sensitivity that the model states.
        curve: The scores at thresholds from 0.001 to 0.999, evenly spaced in logit.
        classes: The scores by class, if the model has several. All other figures merge them.
        by_group: The scores of each patient, case or sequence that the data names.
    """

    images: int
    dice: float | None
    iou: float | None
    per_image_mean: dict[str, float]
    per_image_deviation: dict[str, float]
    pooled: dict[str, float]
    boxes: dict[str, float]
    lesions: int
    lesion_recall: float | None
    lesion_free_images: int
    lesion_free_marked: float | None
    lesion_images_marked: float | None
    marked_share: float
    intervals: dict[str, Interval]
    per_image: list[ImageScore] = field(repr=False)
    threshold: float = 0.5
    lesion_images_missed: float | None = None
    worst_folder_dice: float | None = None
    worst_folder_marked: float | None = None
    by_size: dict[str, SizeScores] = field(default_factory=dict)
    operating_points: dict[str, CurvePoint] = field(default_factory=dict)
    curve: list[CurvePoint] = field(default_factory=list, repr=False)
    classes: LesionClassScores | None = None
    by_group: dict[str, GroupScores] = field(default_factory=dict, repr=False)

    def figures(self) -> dict[str, float | None]:
        """Give the headline figures, as training, export and `build` record them."""
        figures = {"dice": self.dice, "lesion_free_marked": self.lesion_free_marked}
        if self.classes:
            figures |= {"class_dice": self.classes.dice, "class_accuracy": self.classes.accuracy}
        return figures

    def sensitivities(self) -> dict[str, float]:
        """Give each measure of finding lesions that was measured, by its name in a message."""
        measured = {
            "Dice": self.dice,
            "box recall": self.boxes.get("recall"),
            "lesion recall": self.lesion_recall,
            "share of lesion images marked": self.lesion_images_marked,
        }
        return {name: value for name, value in measured.items() if value is not None}


def score_segmenter(
    model: ModelRunner,
    samples: Sequence[Sample],
    progress: Progress = no_progress,
    *,
    threshold: float | None = None,
    with_curve: bool = False,
) -> Scores:
    """Score a segmenter at each image's own size. The network runs once an image.

    Args:
        model: The segmenter.
        samples: The images. One without an annotation or a label counts as lesion-free.
        progress: Called with the images done and their total.
        threshold: A checked threshold, in place of the model's own.
        with_curve: Whether to measure `curve` and `operating_points` too.

    Returns:
        The scores.

    Raises:
        InputError: An image or its annotation cannot be read.
    """
    manifest = model.manifest
    chosen_threshold = threshold or manifest.threshold
    stated = manifest.operating_points | {"normal": manifest.threshold}
    swept = sorted({*CURVE_THRESHOLDS, *stated.values()})

    def score(sample: Sample) -> tuple[ImageScore, list[ImageOutcome]]:
        picture, truth = sample.read_truth()
        logit_map = infer_logit_map(model.infer_frame, manifest, picture, view_of_still(picture))
        row = _score_image(sample, truth, logit_map.result_at(chosen_threshold), manifest)
        if not with_curve:
            return row, []
        overlaps = sweep_thresholds(logit_map, truth, swept, [chosen_threshold, *stated.values()])
        return row, [_outcome_of(row, overlaps[value]) for value in swept]

    rows, sweeps = [], []
    for row, sweep in map_in_order(score, samples, model.workers):
        rows.append(row)
        sweeps.append(sweep)
        progress(len(rows), len(samples))
    scores = _summarise(rows, chosen_threshold)
    if len(names := manifest.lesion_classes) > 1:
        compared = [row.classes for row in rows if row.classes]
        scores = replace(scores, classes=summarise_classes(names, compared))
    if not with_curve:
        return scores
    points = {
        value: summarise_threshold(value, [sweep[index] for sweep in sweeps])
        for index, value in enumerate(swept)
    }
    return replace(
        scores,
        operating_points={name: points[stated[name]] for name in SENSITIVITIES if name in stated},
        curve=[points[value] for value in CURVE_THRESHOLDS],
    )


def _score_image(sample: Sample, truth: Truth, result: Result, manifest: Manifest) -> ImageScore:
    result = without_ignored_marks(result, truth)
    pixels = confusion(result.mask, truth.lesion, truth.ignore)
    marks = [lesion.box for lesion in result.lesions]
    metrics, box_counts = None, None
    if boxes := truth.all_boxes:
        box_counts = count_boxes(marks, boxes)
        found, lesions = box_counts.found, len(boxes)
    else:
        found, lesions = lesions_found(result.mask, truth.lesion)
        metrics = pixels.metrics() if pixels.true_pixels else None
    has_lesion = bool(metrics or box_counts or sample.label)
    is_touched = pixels.true_positive > 0 if pixels.true_pixels else bool(marks)
    has_classes = len(manifest.lesion_classes) > 1 and not sample.label
    return ImageScore(
        image=str(sample.image),
        marked=bool(marks),
        pixels=pixels,
        metrics=metrics,
        lesions=lesions,
        lesions_found=found,
        boxes=box_counts,
        has_lesion=has_lesion,
        missed=has_lesion and not is_touched,
        classes=compare_classes(result, truth, manifest) if has_classes else None,
        group=sample.group,
    )


def _outcome_of(row: ImageScore, overlap: Overlap) -> ImageOutcome:
    """Judge an image that has been scored as `row` by its overlap at another threshold."""
    true_pixels = row.pixels.true_pixels
    is_touched = overlap.shared_pixels > 0 if true_pixels else overlap.is_marked
    is_missed = row.has_lesion and not is_touched
    dice = None
    if row.metrics:
        dice = 2 * overlap.shared_pixels / (overlap.marked_pixels + true_pixels)
    return ImageOutcome(row.image, row.has_lesion, overlap.is_marked, is_missed, dice)


def _summarise(rows: list[ImageScore], threshold: float) -> Scores:
    masked = [row for row in rows if row.metrics]
    with_lesion = [row for row in rows if row.has_lesion]
    lesion_free = [row for row in rows if not row.has_lesion]
    box_counts = [row.boxes for row in rows if row.boxes]
    columns = {name: _column(masked, name) for name in METRICS} if masked else {}
    means = {name: fmean(values) for name, values in columns.items()}
    lesions = sum(row.lesions for row in rows)
    shares = {
        "lesion_free_marked": ([row.marked for row in lesion_free], _units(lesion_free)),
        "lesion_images_marked": ([row.marked for row in with_lesion], _units(with_lesion)),
        "lesion_images_missed": ([row.missed for row in with_lesion], _units(with_lesion)),
    }
    outcomes = {name: values for name, (values, _) in shares.items()}
    intervals = {name: share_interval(*shares[name]) for name in shares if outcomes[name]}
    pooled, boxes = {}, {}
    if masked:
        intervals["dice"] = bootstrap_interval(columns["dice"], float, _units(masked))
        pooled = Confusion(*np.sum([row.pixels for row in masked], axis=0).tolist()).metrics()
    if box_counts:
        boxed = [row for row in rows if row.boxes]
        intervals["box_f1"] = bootstrap_interval(box_counts, _box_f1, _units(boxed))
        boxes = Counts(*np.sum(box_counts, axis=0).tolist()).metrics()
    dice_by_folder = folder_means((row.image, row.metrics["dice"]) for row in rows if row.metrics)
    marked_by_folder = folder_means((row.image, row.marked) for row in lesion_free)
    return Scores(
        images=len(rows),
        dice=means.get("dice"),
        iou=means.get("iou"),
        per_image_mean=means,
        per_image_deviation={name: pstdev(values) for name, values in columns.items()},
        pooled=pooled,
        boxes=boxes,
        lesions=lesions,
        lesion_recall=sum(row.lesions_found for row in rows) / lesions if lesions else None,
        lesion_free_images=len(lesion_free),
        lesion_free_marked=mean_or_none(outcomes["lesion_free_marked"]),
        lesion_images_marked=mean_or_none(outcomes["lesion_images_marked"]),
        marked_share=fmean(row.marked for row in rows),
        intervals=intervals,
        per_image=rows,
        threshold=threshold,
        lesion_images_missed=mean_or_none(outcomes["lesion_images_missed"]),
        worst_folder_dice=min(dice_by_folder, default=None),
        worst_folder_marked=max(marked_by_folder, default=None),
        by_size={name: _size_scores(masked, name) for name in SIZE_CLASSES} if masked else {},
        by_group=_group_scores(rows),
    )


def _units(rows: list[ImageScore]) -> list[str]:
    """Name what is independent: each image's group, or else the image itself."""
    return [row.group or row.image for row in rows]


def _group_scores(rows: list[ImageScore]) -> dict[str, GroupScores]:
    groups = defaultdict(list)
    for row in rows:
        if row.group:
            groups[row.group].append(row)
    return {
        name: GroupScores(
            images=len(some),
            dice=mean_or_none(_column(some, "dice")),
            lesion_images_missed=mean_or_none([row.missed for row in some if row.has_lesion]),
            lesion_free_marked=mean_or_none([row.marked for row in some if not row.has_lesion]),
        )
        for name, some in sorted(groups.items())
    }


def _size_scores(masked: list[ImageScore], size_class: str) -> SizeScores:
    above, up_to = SIZE_CLASSES[size_class]
    rows = [row for row in masked if above < row.pixels.true_pixels / sum(row.pixels) <= up_to]
    return SizeScores(
        images=len(rows),
        dice=mean_or_none(_column(rows, "dice")),
        lesion_images_missed=mean_or_none([row.missed for row in rows]),
    )


def _column(rows: list[ImageScore], metric: str) -> list[float]:
    return [row.metrics[metric] for row in rows if row.metrics]


def _box_f1(mean_counts: Array) -> float:
    return Counts(*mean_counts).metrics()["f1"]
