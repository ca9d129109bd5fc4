"""Learning from a slower and better segmenter, which sees each augmented picture too."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional

from edgegastro.bundle import Bundle
from edgegastro.errors import InputError
from edgegastro.networks import load_network
from edgegastro.networks.base import PictureNetwork
from edgegastro.networks.encoder import Encoder, TokenEncoder
from edgegastro.training.cpu_speed import speed_up_layers
from edgegastro.training.losses import segmentation_loss
from edgegastro.training.recipe import Recipe, SegmentationRecipe

TEMPERATURE = 2.0  # softens the logits, so that "almost a lesion" is taught as well


class Distillation(nn.Module):
    """The loss with a teacher. Its weights translate the student's features to the teacher's."""

    def __init__(self, run: Bundle, student: PictureNetwork, recipe: Recipe) -> None:
        super().__init__()
        if run.manifest.classifies or not isinstance(recipe, SegmentationRecipe):
            raise InputError("--teacher is for segmenters, and must be one")
        if run.manifest.input_size != recipe.input_size:
            raise InputError(f"the teacher {run.folder} has another input size than this recipe")
        teacher = load_network(run).to(memory_format=torch.channels_last)
        if not torch.cuda.is_available():
            speed_up_layers(teacher)
        self.recipe, self.teacher_sha256 = recipe, run.sha256
        self._teacher = (teacher,)  # in a tuple, it is neither trained nor saved
        self.translate = nn.ModuleList(
            nn.Conv2d(channels, _encoder(teacher).channels[-1], 1)
            for channels in _encoder(student).channels[-2:]
        )

    def loss(self, network: PictureNetwork, pictures: Tensor, targets: Tensor) -> Tensor:
        teacher = self._teacher[0].to(pictures.device)
        with torch.no_grad(), _encoded(teacher) as taught_maps:
            taught = _resized(teacher(pictures), targets)
        with _encoded(network) as maps:
            heads = network.heads(pictures)

        sure, possible = targets.chunk(2, dim=1)
        outlined = sure.lerp(
            possible, taught.sigmoid()
        )  # the teacher outlines what boxes leave open
        labels = segmentation_loss(heads, outlined.repeat(1, 2, 1, 1), self.recipe)
        logits = TEMPERATURE**2 * functional.binary_cross_entropy_with_logits(
            _resized(heads["main"], targets) / TEMPERATURE, (taught / TEMPERATURE).sigmoid()
        )
        wanted = functional.batch_norm(taught_maps[-1].float(), None, None, training=True)
        pairs = zip(self.translate, maps[-2:], strict=True)
        translated = torch.stack([_resized(layer(one), wanted) for layer, one in pairs]).sum(0)
        features = functional.mse_loss(translated, wanted)
        return labels + self.recipe.teacher_weight * logits + self.recipe.feature_weight * features


def _encoder(network: PictureNetwork) -> Encoder | TokenEncoder:
    encoder = getattr(network, "encoder", None)
    if not isinstance(encoder, Encoder | TokenEncoder):
        raise InputError("--teacher needs networks with one timm encoder, such as lite and vit")
    return encoder


@contextmanager
def _encoded(network: PictureNetwork) -> Iterator[list[Tensor]]:
    """Catches the encoder's maps as the network runs."""
    maps: list[Tensor] = []
    with _encoder(network).register_forward_hook(lambda _, __, output: maps.extend(output)):
        yield maps


def _resized(maps: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(maps.float(), like.shape[2:], mode="bilinear")
