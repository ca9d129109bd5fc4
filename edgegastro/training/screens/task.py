"""Learning to map live tissue on a screen, or writing over it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from torch import Tensor
from torch.nn import functional
from torch.utils.data import Dataset

from edgegastro.base.aliases import Array
from edgegastro.datasets.places import IMAGE_FOLDERS, subfolder
from edgegastro.datasets.sample import Sample
from edgegastro.datasets.split import Split
from edgegastro.errors import InputError
from edgegastro.evaluation.screen import PHOTO
from edgegastro.imaging.stills import images_under, read_image
from edgegastro.models.manifest import Manifest
from edgegastro.models.references import Infer
from edgegastro.networks.base import PictureNetwork
from edgegastro.training.losses import mask_loss
from edgegastro.training.recipe import ScreenRecipe
from edgegastro.training.screens import lettering, stills
from edgegastro.training.screens.whole_screens import ScreenComposer
from edgegastro.training.screens.written_patches import WritingComposer
from edgegastro.training.task import TrainingTask, read_all

VALIDATION_EXAMPLES = 600
Composer = ScreenComposer | WritingComposer


def tissue_samples(folder: Path) -> list[Sample]:
    """Every still of a data set, whatever its annotations."""
    return [Sample(path) for path in images_under(subfolder(folder, *IMAGE_FOLDERS) or folder)]


def photo_samples(folder: Path) -> list[Sample]:
    """List the pictures of a folder as showing no tissue."""
    return [Sample(path, label=PHOTO) for path in images_under(folder)]


def make_composer(recipe: ScreenRecipe, samples: Sequence[Sample], lines: int) -> Composer:
    """Read the samples, and render that many lines of writing to compose with."""
    tissue = [sample for sample in samples if sample.label != PHOTO]
    photos = [sample for sample in samples if sample.label == PHOTO]
    fonts = lettering.font_files(recipe.held_out_fonts)
    rng = np.random.default_rng([recipe.seed, lines])
    writing = lettering.render_lines(fonts, rng, lines, lettering.random_line)
    if recipe.class_name == "writing":
        parts = read_all(tissue, _part_without_writing)
        words = lettering.render_lines(fonts, rng, 4 * lines, lettering.random_word)
        return WritingComposer([part for part in parts if part is not None], writing, words)
    if not photos:
        raise InputError("a screen model must also see what is not tissue; name `photos`")
    return ScreenComposer(
        read_all(tissue, lambda one: stills.label_still(read_image(one.image))),
        read_all(photos, lambda one: stills.fit_within(read_image(one.image), 256)),
        writing,
        recipe.input_size,
    )


def _part_without_writing(sample: Sample) -> Array | None:
    """Processors write at the left of the picture, and in its corners."""
    image = read_image(sample.image)
    still = stills.label_still(image)
    return None if still.has_inset else still.part(image, 0.4, 0.9, 0.14).copy()


class ComposedExamples(Dataset[tuple[Array, Array]]):
    """Each example is new, and depends on seed, epoch and position alone."""

    def __init__(self, composer: Composer, seed: int, length: int) -> None:
        self.composer, self.seed, self.length = composer, seed, length

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, key: tuple[int, int]) -> tuple[Array, Array]:
        """A picture, and at a quarter of its size what surely is the class and what may be."""
        picture, label = self.composer.compose(np.random.default_rng([self.seed, *key]))
        bounds = cv2.merge([(label > least).view(np.uint8) * 255 for least in (stills.UNKNOWN, 0)])
        small = cv2.resize(bounds, None, fx=1 / 4, fy=1 / 4, interpolation=cv2.INTER_AREA)
        return picture, small.transpose(2, 0, 1).astype(np.float32) / 255


class ScreenMapping(TrainingTask):
    """Trains either screen model, on examples that are composed as it goes."""

    def __init__(self, recipe: ScreenRecipe, split: Split) -> None:
        self.recipe, self.split = recipe, split
        composer = make_composer(recipe, split.train, lettering.LINES)
        self.examples = ComposedExamples(composer, recipe.seed, recipe.examples_per_epoch)
        held_out = make_composer(recipe, split.validation, VALIDATION_EXAMPLES)
        examples = ComposedExamples(held_out, recipe.seed, VALIDATION_EXAMPLES)
        self._validation = [examples[0, index] for index in range(len(examples))]
        self.model = Manifest(
            name=recipe.name,
            task="screen",
            classes=[recipe.class_name],
            input_size=recipe.input_size,
            preprocessing="screen-rgb8",
            network=recipe.network,
        )

    def loss(self, network: PictureNetwork, pictures: Tensor, targets: Tensor) -> Tensor:
        recipe, logits = self.recipe, network(pictures).float()
        # One false spot, or one short word that is missed, is too small to move a mean over pixels.
        sure, possible = functional.adaptive_max_pool2d(targets, logits.shape[2:]).split(1, 1)
        near, peaks = (functional.max_pool2d(one, 3, 1, 1) for one in (possible, logits))
        worst_false_spot = (functional.softplus(logits) * (near == 0)).amax((1, 2, 3)).mean()
        worst_missed_spot = (functional.softplus(-peaks) * (sure > 0.5)).amax((1, 2, 3)).mean()
        return (
            mask_loss(logits, targets, recipe.entropy_weight, recipe.iou_weight)
            + recipe.false_spot_weight * worst_false_spot
            + recipe.missed_spot_weight * worst_missed_spot
        )

    def validate(self, infer: Infer) -> dict[str, Any]:
        """Dice over the pixels of all the held-out examples together."""
        common = total = 0.0
        for picture, (sure, possible) in self._validation:
            found = (cv2.resize(infer(picture), sure.shape[::-1]) > 0) & (sure == possible)
            wanted = (sure > 0.5) & (sure == possible)
            common, total = common + (found & wanted).sum(), total + found.sum() + wanted.sum()
        dice = float(2 * common / max(1, total))
        return {"dice": dice, "merit": dice}
