"""The table of tasks: what a model of each task takes in, and how its output is read.

To add a task, subclass `Task` and list it in `TASKS`. To have `evaluate` and export score it,
also give it an entry in `edgegastro.evaluation.tasks.EVALUATORS`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import cv2
import numpy as np

from edgegastro.base.aliases import Array, PathLike, Size
from edgegastro.imaging.field_of_view import FieldOfView
from edgegastro.imaging.frame import Frame, as_frame
from edgegastro.imaging.preprocessing import model_input
from edgegastro.imaging.stills import read_image
from edgegastro.imaging.synthetic import Polyp, render_mucosa, render_tissue
from edgegastro.models.boxes import output_length
from edgegastro.models.lesions import read_lesions
from edgegastro.models.manifest import (
    BACKGROUND,
    LETTERBOXED,
    MACENKO,
    PLAIN_PATCH,
    STRETCHED,
    Manifest,
)
from edgegastro.models.patches import patch_input, read_patch

FindView = Callable[[Frame], FieldOfView]
# Off centre, so that a flipped or transposed map cannot pass.
SCENES: list[list[Polyp]] = [[(0.6, 0.36, 0.2)], [(0.27, 0.66, 0.13), (0.72, 0.5, 0.1)], []]
MIN_CONTRAST = 4  # grey levels; a picture that varies less is blank
MIN_DETAIL = 0.3  # so is one of which a smaller share differs from its surroundings


class Task(ABC):
    """Everything that the runtime and export need to know about one kind of model.

    Attributes:
        preprocessing: The values that a manifest of this task may state as `preprocessing`.
        min_classes: The fewest classes that such a model can have.
        commands: The commands that run such a model, for error messages.
        takes_video: Whether it runs on video frames, as opposed to histology patches.
    """

    preprocessing: tuple[str, ...]
    min_classes: int
    commands: str
    takes_video: bool

    def read_picture(self, path: PathLike) -> Array:
        """Read an image file as H x W x 3 uint8 RGB."""
        return read_image(path)

    def allows_classes(self, manifest: Manifest) -> bool:
        """Tell whether a model of this task can have the manifest's classes."""
        return len(manifest.classes) >= self.min_classes

    def output_shape(self, manifest: Manifest) -> tuple[int | None, ...]:
        """Give the shape of the network's output without its axes of 1. None is any length."""
        return (len(manifest.classes),)

    @abstractmethod
    def reference_pictures(self, size: Size) -> list[Array]:
        """Generate the model inputs whose answers a bundle stores to check back ends."""

    @abstractmethod
    def calibration_input(
        self, picture: Array, manifest: Manifest, find_view: FindView
    ) -> Array | None:
        """Turn a real picture into the model's input, or return None if it is blank."""

    def is_marked(self, logits: Array, manifest: Manifest) -> bool:
        """Tell whether these logits mark a lesion."""
        return False


class VideoTask(Task):
    """What the models that look at a frame's field of view share."""

    preprocessing = (STRETCHED, LETTERBOXED)
    takes_video = True

    def reference_pictures(self, size: Size) -> list[Array]:
        """Draw mucosa with one polyp, with two, and with none."""
        return [render_mucosa(size, polyps, seed=index) for index, polyps in enumerate(SCENES)]

    def calibration_input(
        self, picture: Array, manifest: Manifest, find_view: FindView
    ) -> Array | None:
        """Crop and resize the field of view, unless it has no contrast."""
        frame = as_frame(picture)
        view = find_view(frame)
        thumbnail_size = (64, 64)
        thumbnail = model_input(frame, view, thumbnail_size)
        is_inside = view.mask(view.box, thumbnail_size) > 0
        dark, bright = np.percentile(thumbnail[is_inside], [10, 90], axis=0)
        # A blank picture on a screen has contrast, but only along its edges and in the writing.
        detail = cv2.morphologyEx(thumbnail, cv2.MORPH_GRADIENT, np.ones((3, 3))).max(axis=2)
        if (bright - dark).max() < MIN_CONTRAST or (detail[is_inside] > 1).mean() < MIN_DETAIL:
            return None
        return model_input(frame, view, manifest.input_size, manifest.is_letterboxed)


class SegmentationTask(VideoTask):
    """Outline lesions: from a frame's field of view to a map of logits for each class."""

    min_classes = 1
    commands = "stream or predict"

    def allows_classes(self, manifest: Manifest) -> bool:
        """Require a class to mark, and a way to mark none."""
        if manifest.has_lesion_map:
            return bool(manifest.classes) and BACKGROUND not in manifest.classes
        has_softmax = len(manifest.classes) > 1 and not manifest.overlapping
        return bool(manifest.lesion_classes) and (BACKGROUND in manifest.classes or not has_softmax)

    def output_shape(self, manifest: Manifest) -> tuple[int | None, ...]:
        """One map for each class, after the map of any lesion if there is one."""
        maps = len(manifest.classes) + manifest.has_lesion_map
        return (None, None) if maps == 1 else (maps, None, None)

    def is_marked(self, logits: Array, manifest: Manifest) -> bool:
        """Tell whether the map has a lesion at the model's own threshold."""
        whole_input = (0, 0, *manifest.input_size)
        return bool(read_lesions(logits, whole_input, manifest))


class DetectionTask(SegmentationTask):
    """Find lesions as boxes, perhaps each with a mask. It serves wherever a segmenter does."""

    def allows_classes(self, manifest: Manifest) -> bool:
        """Require a class to mark."""
        return bool(manifest.lesion_classes)

    def output_shape(self, manifest: Manifest) -> tuple[int | None, ...]:
        """One row of numbers."""
        return (output_length(manifest),)


class FrameClassificationTask(VideoTask):
    """Name what a frame shows: from its field of view to one logit for each class."""

    min_classes = 2
    commands = "stream, as its `classifier`"


class ClassificationTask(Task):
    """Classify histology: from a patch to one logit for each class."""

    preprocessing = (PLAIN_PATCH, MACENKO)
    min_classes = 2
    commands = "classify or slide"
    takes_video = False

    def read_picture(self, path: PathLike) -> Array:
        """Read a patch, with whatever is transparent made white like glass."""
        return read_patch(path)

    def reference_pictures(self, size: Size) -> list[Array]:
        """Draw tissue with three densities of nuclei."""
        return [render_tissue(size, 0.05 + 0.2 * index, seed=index) for index in range(3)]

    def calibration_input(self, picture: Array, manifest: Manifest, find_view: FindView) -> Array:
        """Resize the patch. A bare one is kept, because background can be a class."""
        return patch_input(picture, manifest)


class ScreenTask(Task):
    """Read a processor's screen: from a picture of it to a map of live tissue, or of writing."""

    preprocessing = ("screen-rgb8",)
    min_classes = 1
    commands = "bench or build; a stream opens the screen models by itself"
    takes_video = False

    def output_shape(self, manifest: Manifest) -> tuple[int | None, ...]:
        """One map."""
        return None, None

    def reference_pictures(self, size: Size) -> list[Array]:
        """Draw two screens, each with a picture of mucosa and a line of writing that crosses it."""
        width, height = size
        screens = []
        for seed, (left, top) in enumerate([(width // 3, 0), (0, height // 4)]):
            screen = np.full((height, width, 3), 30 * seed, np.uint8)
            picture = screen[top:, left:][: 3 * height // 4, : 2 * width // 3]
            # Coarse pixels keep the files small.
            mucosa = render_mucosa((80, 72), SCENES[seed], seed)
            picture[:] = cv2.resize(mucosa, picture.shape[1::-1], interpolation=cv2.INTER_NEAREST)
            start = width // 8, (1 + seed) * height // 3
            cv2.putText(screen, "Name 0123-456", start, 0, height / 600, (255, 255, 255))
            screens.append(screen)
        return screens

    def calibration_input(self, picture: Array, manifest: Manifest, find_view: FindView) -> Array:
        """Resize the whole picture."""
        return cv2.resize(picture, manifest.input_size)


TASKS: dict[str, Task] = {
    "segmentation": SegmentationTask(),
    "detection": DetectionTask(),
    "frame-classification": FrameClassificationTask(),
    "classification": ClassificationTask(),
    "screen": ScreenTask(),
}


def task_of(manifest: Manifest) -> Task:
    """Look up the task of a model."""
    return TASKS[manifest.task]


def finds_lesions(manifest: Manifest) -> bool:
    """Tell whether a model is a segmenter or a detector, and so can lead a stream."""
    return isinstance(task_of(manifest), SegmentationTask)
