"""The training loss."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from edgegastro.training.recipe import SegmentationRecipe

# On a lesion-free image, a false mark of this share of the picture costs half the most it can.
IOU_SMOOTHING = 0.003


def segmentation_loss(
    heads: Mapping[str, Tensor], masks: Tensor, recipe: SegmentationRecipe
) -> Tensor:
    """The weighted mean over a network's heads.

    The two channels of `masks` bound the share of each pixel that is lesion; they differ inside a
    box, where any outline is as good as another. They may be finer than the logits.
    """
    weights = {name: getattr(recipe.head_weights, name) for name in heads}
    losses = [weights[name] * _head_loss(logits, masks, recipe) for name, logits in heads.items()]
    return torch.stack(losses).sum() / sum(weights.values())


def _head_loss(logits: Tensor, masks: Tensor, recipe: SegmentationRecipe) -> Tensor:
    """Cross-entropy, plus soft IoU image by image so that small lesions count like large ones."""
    logits = functional.interpolate(logits.float(), masks.shape[2:], mode="bilinear")
    predicted = torch.sigmoid(logits)
    sure, possible = masks.chunk(2, dim=1)
    known = 1 - (possible - sure)
    entropy = functional.binary_cross_entropy_with_logits(logits, sure, known)
    predicted = predicted * known
    common = (predicted * sure).mean((1, 2, 3))
    union = (predicted + sure).mean((1, 2, 3)) - common
    iou = ((common + IOU_SMOOTHING) / (union + IOU_SMOOTHING)).mean()
    return recipe.entropy_weight * entropy + recipe.iou_weight * (1 - iou)
