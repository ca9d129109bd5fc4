"""Learning from other segmenters, which see each augmented picture too."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional

from edgegastro.backends.folding import fold_batch_norms
from edgegastro.base.aliases import Size
from edgegastro.errors import InputError
from edgegastro.models.bundle import TORCH_VARIANT, Bundle
from edgegastro.networks import load_network
from edgegastro.networks.base import PictureNetwork
from edgegastro.networks.encoder import Encoder, TokenEncoder
from edgegastro.training.cpu_speed import speed_up_layers
from edgegastro.training.data.masks import IGNORED, POSSIBLE, SURE
from edgegastro.training.losses import segmentation_loss
from edgegastro.training.recipe import Recipe, SegmentationRecipe
from edgegastro.training.unfolding import network_from_onnx

TEMPERATURE = 2.0  # softens the logits, so that "almost a lesion" is taught as well


def picture_size(recipe: Recipe, teachers: Sequence[Bundle]) -> Size:
    """Choose the size of the training pictures: the teachers' input size, if there are teachers."""
    sizes = {teacher.manifest.input_size for teacher in teachers} or {recipe.input_size}
    if len(sizes) > 1:
        raise InputError("the teachers have different input sizes; choose teachers of one size")
    return sizes.pop()


class Distillation(nn.Module):
    """The loss with teachers. Their logits are averaged, and the first also lends its features.

    Its own weights translate the student's features into those.
    """

    def __init__(self, runs: Sequence[Bundle], student: PictureNetwork, recipe: Recipe) -> None:
        super().__init__()
        if not isinstance(recipe, SegmentationRecipe):
            raise InputError("`teacher` is for segmenters")
        self.recipe = recipe
        # In a plain list, they are neither trained nor saved.
        self._teachers = [_load_teacher(run) for run in runs]
        self.teacher_hashes = [
            run.variant_hash(TORCH_VARIANT) if run.is_run else run.sha256 for run in runs
        ]
        self.translate = nn.ModuleList(
            nn.Conv2d(channels, _encoder(self._teachers[0]).channels[-1], 1)
            for channels in _encoder(student).channels[-2:]
        ).to(memory_format=torch.channels_last)
        for weight in self.translate.parameters():
            nn.init.zeros_(weight)  # a random start would shake up a trained student

    def loss(self, network: PictureNetwork, pictures: Tensor, targets: Tensor) -> Tensor:
        """Add up the losses on the labels, on the teachers' logits and on the features."""
        taught, wanted = self._ask_teachers(pictures)
        taught = _resized(taught, targets)
        with _encoded(network) as maps:
            heads = network.heads(_shrunken(pictures, self.recipe.input_size))

        # The teachers outline what a box leaves open. What is ignored stays open.
        ignored, masks = targets[:, IGNORED], targets.clone()
        outlined = targets[:, SURE].lerp(targets[:, POSSIBLE] - ignored, taught.sigmoid())
        masks[:, SURE], masks[:, POSSIBLE] = outlined, outlined + ignored
        labels = segmentation_loss(heads, masks, self.recipe)
        logits = TEMPERATURE**2 * functional.binary_cross_entropy_with_logits(
            _resized(heads["main"][:, :1], targets) / TEMPERATURE, (taught / TEMPERATURE).sigmoid()
        )
        pairs = zip(self.translate, map(_standardised, maps[-2:]), strict=True)
        translated = torch.stack([_resized(layer(one), wanted) for layer, one in pairs]).sum(0)
        features = functional.mse_loss(translated, wanted)
        return labels + self.recipe.teacher_weight * logits + self.recipe.feature_weight * features

    @torch.no_grad()
    def _ask_teachers(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Run the teachers on turned pictures, so that a student cannot copy their quirks."""
        turned = pictures.flip(1, 2)
        with _encoded(self._teachers[0]) as maps:
            # Only the map of any lesion is taught, so a teacher may have other classes.
            logits = [one.to(turned.device)(turned)[:, :1].float() for one in self._teachers]
        mean = torch.stack([_resized(one, logits[0]) for one in logits]).mean(0)
        return mean.flip(2, 3), _standardised(maps[-1]).flip(2, 3)


def _load_teacher(run: Bundle) -> PictureNetwork:
    if run.manifest.task != "segmentation":
        raise InputError(f"the teacher {run.folder} has another task than the recipe")
    teacher = load_network(run) if run.is_run else network_from_onnx(run)
    fold_batch_norms(teacher, run.manifest.input_size)
    teacher = teacher.to(memory_format=torch.channels_last)
    if not torch.cuda.is_available():
        speed_up_layers(teacher)
    return teacher


def _encoder(network: PictureNetwork) -> Encoder | TokenEncoder:
    encoder = getattr(network, "encoder", None)
    if not isinstance(encoder, Encoder | TokenEncoder):
        raise InputError("`teacher` needs networks with one timm encoder, such as lite and vit")
    return encoder


@contextmanager
def _encoded(network: PictureNetwork) -> Iterator[list[Tensor]]:
    """Catches the encoder's maps as the network runs."""
    maps: list[Tensor] = []
    with _encoder(network).register_forward_hook(lambda _, __, output: maps.extend(output)):
        yield maps


def _shrunken(pictures: Tensor, size: Size) -> Tensor:
    """Resize bilinearly, as the runtime does for pictures of up to twice the input size."""
    channels_first = pictures.permute(0, 3, 1, 2).float()
    resized = functional.interpolate(channels_first, size[::-1], mode="bilinear")
    return resized.round().to(torch.uint8).permute(0, 2, 3, 1)


def _standardised(maps: Tensor) -> Tensor:
    return functional.batch_norm(maps.float(), None, None, training=True)


def _resized(maps: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(maps.float(), like.shape[2:], mode="bilinear")
