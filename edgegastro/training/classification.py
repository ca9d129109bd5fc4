"""Learning to classify patches of tissue."""

import logging
from collections import Counter
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from edgegastro.datasets.sample import Sample
from edgegastro.datasets.split import Split
from edgegastro.errors import InputError, first_few
from edgegastro.evaluation.classification import score_classifier
from edgegastro.evaluation.runner import ModelRunner
from edgegastro.models.manifest import MACENKO, PLAIN_PATCH, Manifest
from edgegastro.models.patches import check_mpp
from edgegastro.models.references import Infer
from edgegastro.networks.base import PictureNetwork
from edgegastro.pathology.tissue import tissue_share
from edgegastro.training.data.patches import PatchExamples, cached_patch
from edgegastro.training.recipe import ClassificationRecipe
from edgegastro.training.task import TrainingTask, read_all

MAX_BARE_SHARE = 0.1  # a class with more bare patches than this is meant to be so, like fat
EXPORT_STRIDE = 5  # with no validation part, export compares precisions on one patch in so many
log = logging.getLogger(__name__)


class Classification(TrainingTask):
    """Training a classifier of histology patches.

    Raises:
        InputError: A patch is unreadable, there are under two classes, or `mpp` fits no one width.
    """

    def __init__(self, recipe: ClassificationRecipe, split: Split, mpp: float | None) -> None:
        check_mpp(mpp)
        if recipe.frozen_encoder:  # every slide validates in its turn
            samples = sorted([*split.train, *split.validation], key=lambda sample: sample.image)
            split = Split(samples, samples[::EXPORT_STRIDE], split.test)
        cached_patch.cache_clear()
        widths, shares = zip(*read_all([*split.train, *split.validation], _measure), strict=True)
        if mpp and len(set(widths)) > 1:
            raise InputError(
                f"the patches are {first_few(sorted(set(widths)))} pixels wide, so `mpp` gives "
                "them no one width; train on one size"
            )
        train = _with_tissue(split.train, shares, recipe.min_tissue)
        counts = Counter(str(sample.label) for sample in train)
        classes = sorted({str(one.label) for one in (*train, *split.validation, *split.test)})
        if len(counts) < 2 or len({name.casefold() for name in classes}) < len(classes):
            raise InputError(
                f"two or more distinct classes are needed; got {first_few(classes, 20)}"
            )
        if unseen := [name for name in classes if name not in counts]:
            log.warning("This split leaves no training image of %s", first_few(unseen))
        self.recipe, self.split = recipe, replace(split, train=train)
        self.model = Manifest(
            name=recipe.name,
            task="classification",
            classes=classes,
            input_size=recipe.input_size,
            preprocessing=MACENKO if recipe.normalise_stain else PLAIN_PATCH,
            patch_microns=mpp and round(mpp * widths[0], 3),
            network=recipe.network,
        )
        self.examples = PatchExamples(train, recipe, self.model)
        self.weights = torch.tensor(
            [1 / max(1, counts[name]) if recipe.class_weights else 1.0 for name in classes]
        )

    def loss(self, network: PictureNetwork, pictures: Tensor, targets: Tensor) -> Tensor:
        """Compute the cross-entropy of one batch."""
        logits, smoothing = network(pictures).float(), self.recipe.label_smoothing
        weights = self.weights.to(logits)
        return functional.cross_entropy(logits, targets, weights, label_smoothing=smoothing)

    def fresh_weights(self, network: PictureNetwork, earlier: Manifest) -> dict[str, Tensor]:
        """Start the last layer anew if the earlier model has other classes."""
        if earlier.classes == self.model.classes:
            return {}
        return network.get_submodule("classes").state_dict(prefix="classes.")

    def validate(self, infer: Infer) -> dict[str, Any]:
        """Score the network. The merit is higher as the validation loss is lower."""
        scores = score_classifier(ModelRunner.of_network(infer, self.model), self.split.validation)
        return scores.figures() | {"validation_loss": scores.loss, "merit": -scores.loss}


def _measure(sample: Sample) -> tuple[int, float]:
    patch = cached_patch(sample.image)
    return patch.shape[1], tissue_share(patch)


def _with_tissue(samples: list[Sample], shares: tuple[float, ...], least: float) -> list[Sample]:
    bare = {sample for sample, share in zip(samples, shares, strict=False) if share < least}
    lacking = Counter(sample.label for sample in bare)
    sizes = Counter(sample.label for sample in samples)
    strays = {one for one in bare if lacking[one.label] <= MAX_BARE_SHARE * sizes[one.label]}
    if strays:
        log.info("Leaving out %d training patches with too little tissue", len(strays))
    return [sample for sample in samples if sample not in strays]
