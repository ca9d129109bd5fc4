"""Learning to outline lesions."""

from typing import Any

from msgspec.structs import replace
from torch import Tensor

from edgegastro.base.aliases import Size
from edgegastro.datasets.split import Split
from edgegastro.evaluation.runner import ModelRunner
from edgegastro.evaluation.segmentation import score_segmenter
from edgegastro.models.manifest import STRETCHED, Manifest
from edgegastro.models.references import Infer
from edgegastro.networks.base import PictureNetwork
from edgegastro.training.classes import choose_classes, measure_classes, report_classes
from edgegastro.training.data.batches import SegmentationExamples
from edgegastro.training.data.masks import preprocess_sample
from edgegastro.training.losses import segmentation_loss
from edgegastro.training.recipe import SegmentationRecipe
from edgegastro.training.task import TrainingTask, read_all

FALSE_MARK_COST = 0.1  # marking ten points more of the lesion-free images costs 0.01 Dice
BOX_WORTH = 0.1  # ten points of F1 on boxes are worth 0.01 Dice
CLASS_WORTH = 0.1  # and so are ten points of lesions with the right class


class Segmentation(TrainingTask):
    """Training a segmenter of lesions.

    Raises:
        InputError: A file cannot be read, or the classes do not suit the recipe.
    """

    def __init__(self, recipe: SegmentationRecipe, split: Split, picture_size: Size) -> None:
        self.recipe, self.split = recipe, split
        classes = choose_classes(recipe, [*split.train, *split.validation])
        self.examples = examples = SegmentationExamples(
            split.train, replace(recipe, input_size=picture_size), classes
        )
        preprocess_sample.cache_clear()
        measures = read_all(
            [*split.validation, *split.train],
            lambda one: measure_classes(examples.read(one)[1]),
        )
        if classes:
            report_classes(recipe, classes, measures[len(split.validation) :])
        self.model = Manifest(
            name=recipe.name,
            task="segmentation",
            classes=list(classes or [recipe.class_name]),
            overlapping=recipe.classes == "overlapping",
            has_lesion_map=bool(classes),
            input_size=recipe.input_size,
            preprocessing=STRETCHED,
            threshold=recipe.threshold,
            outline_threshold=recipe.outline_threshold,
            min_area=recipe.min_area,
            network=recipe.network,
        )

    def loss(self, network: PictureNetwork, pictures: Tensor, targets: Tensor) -> Tensor:
        """Compute the segmentation loss of one batch, over all of the network's heads."""
        return segmentation_loss(network.heads(pictures), targets, self.recipe)

    def fresh_weights(self, network: PictureNetwork, earlier: Manifest) -> dict[str, Tensor]:
        """Start the class heads anew, unless the earlier model has the very same classes."""
        if (earlier.classes, earlier.overlapping) == (self.model.classes, self.model.overlapping):
            return {}
        return {key: value for key, value in network.state_dict().items() if "class_head" in key}

    def validate(self, infer: Infer) -> dict[str, Any]:
        """Score the network. The merit follows the worst data folder, not the mean of all."""
        scores = score_segmenter(ModelRunner.of_network(infer, self.model), self.split.validation)
        box_f1 = scores.boxes.get("f1")
        merit = (
            (scores.worst_folder_dice or 0)
            + BOX_WORTH * (box_f1 or 0)
            - FALSE_MARK_COST * (scores.worst_folder_marked or 0)
        )
        if classes := scores.classes:
            merit += (classes.dice or 0) + CLASS_WORTH * (classes.accuracy or 0)
        return scores.figures() | {
            "box_f1": box_f1,
            "worst_folder_dice": scores.worst_folder_dice,
            "worst_folder_marked": scores.worst_folder_marked,
            "merit": merit,
        }

    def has_comparable_merit(self, row: dict[str, Any]) -> bool:
        """A row without the worst folder's figures has a merit from the mean, which is higher."""
        return "worst_folder_dice" in row
