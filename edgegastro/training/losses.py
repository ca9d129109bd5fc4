"""The training loss."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from edgegastro.training.data.masks import CLASSES, IGNORED, POSSIBLE, SURE
from edgegastro.training.recipe import SegmentationRecipe

# On a lesion-free image, a false mark of this share of the picture costs half the most it can.
IOU_SMOOTHING = 0.003
PEAK_CELLS = 6  # about the smallest mark
PEAK_MARGIN = 4  # cells around a lesion in which a mark is a loose outline, not a false one
PEAK_DOUBT = 0.004  # label smoothing, which stops the logits from growing without end
CLASS_DOUBT = 0.05  # the same for exclusive classes
CLASS_SMOOTHING = 8  # pixels; a smaller sliver of a lesion hardly shows its class


def segmentation_loss(
    heads: Mapping[str, Tensor], masks: Tensor, recipe: SegmentationRecipe
) -> Tensor:
    """Compute the loss of each of a network's heads, and take their weighted mean.

    `masks` has the channels that `training.data.masks` describes, from 0 to 1. It may be finer than
    the logits.
    """
    weights = {name: getattr(recipe.head_weights, name) for name in heads}
    losses = [weights[name] * _head_loss(logits, masks, recipe) for name, logits in heads.items()]
    return torch.stack(losses).sum() / sum(weights.values())


def _head_loss(logits: Tensor, masks: Tensor, recipe: SegmentationRecipe) -> Tensor:
    lesion, classes = logits[:, :1].float(), logits[:, 1:].float()
    loss = mask_loss(lesion, masks, recipe.entropy_weight, recipe.iou_weight)
    if recipe.peak_weight:
        loss = loss + recipe.peak_weight * _peak_loss(lesion, masks)
    if recipe.classes != "merged":
        loss = loss + recipe.class_weight * _class_loss(classes, masks, recipe)
    return loss


def mask_loss(logits: Tensor, masks: Tensor, entropy_weight: float, iou_weight: float) -> Tensor:
    """Cross-entropy, plus soft IoU image by image so that small regions count like large ones."""
    logits = functional.interpolate(logits.float(), masks.shape[2:], mode="bilinear")
    predicted = torch.sigmoid(logits)
    sure, possible = masks[:, SURE], masks[:, POSSIBLE]
    known = 1 - (possible - sure)
    entropy = functional.binary_cross_entropy_with_logits(logits, sure, known)
    predicted = predicted * known
    common = (predicted * sure).mean((1, 2, 3))
    union = (predicted + sure).mean((1, 2, 3)) - common
    iou = ((common + IOU_SMOOTHING) / (union + IOU_SMOOTHING)).mean()
    return entropy_weight * entropy + iou_weight * (1 - iou)


def _class_loss(logits: Tensor, masks: Tensor, recipe: SegmentationRecipe) -> Tensor:
    """Cross-entropy of the classes inside the true lesions, image by image.

    Overlapping classes add each one's soft IoU over the batch, because a small class inside a large
    one would otherwise be cheapest to leave out.
    """
    logits = functional.interpolate(logits, masks.shape[2:], mode="bilinear")
    classes, is_exclusive = masks[:, CLASSES], recipe.classes == "exclusive"
    named = classes.sum(1, keepdim=True) if is_exclusive else classes.amax(1, keepdim=True)
    wanted = classes / named.clamp(min=1e-6)
    weights = torch.minimum(masks[:, SURE], named)
    weights = weights / (weights.sum((2, 3), keepdim=True) + CLASS_SMOOTHING) / len(logits)
    if is_exclusive:
        entropy = functional.cross_entropy(
            logits, wanted, reduction="none", label_smoothing=CLASS_DOUBT
        )
        return (weights[:, 0] * entropy).sum()
    entropy = functional.binary_cross_entropy_with_logits(logits, wanted, weights, reduction="sum")
    predicted = logits.sigmoid()
    common = (weights * predicted * wanted).sum((0, 2, 3))
    union = (weights * (predicted + wanted)).sum((0, 2, 3)) - common
    iou = (common + IOU_SMOOTHING) / (union + IOU_SMOOTHING)
    return entropy / len(iou) + 1 - iou.mean()


def _peak_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """Cross-entropy of each image's highest logits: on its lesions, and well away from them.

    Soft IoU gives no gradient for a lesion that is missed outright, and cross-entropy over pixels
    hardly any for a small one. This counts a miss or a false mark once an image, whatever its size,
    and so keeps the peak a graded measure of whether there is a lesion.
    """
    rows, columns = logits.shape[2:]
    possible = functional.adaptive_avg_pool2d(masks[:, POSSIBLE], (rows, columns))
    annotated = possible - functional.adaptive_avg_pool2d(masks[:, IGNORED], (rows, columns))
    near = functional.max_pool2d(possible, 2 * PEAK_MARGIN + 1, 1, PEAK_MARGIN) > 0
    losses = []
    for region, truth in ((annotated > 0.5, 1 - PEAK_DOUBT), (~near, PEAK_DOUBT / 4)):
        highest = logits.masked_fill(~region, -torch.inf).flatten(1).topk(PEAK_CELLS).values
        peak = highest[highest[:, -1].isfinite()].mean(1)
        wanted = torch.full_like(peak, truth)
        losses.append(functional.binary_cross_entropy_with_logits(peak, wanted, reduction="sum"))
    return torch.stack(losses).sum() / len(logits)
