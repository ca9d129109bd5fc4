"""A small classifier of histology patches that minds texture, and the stain's strength hardly."""

import torch
from torch import Tensor, nn

from edgegastro.base.aliases import Size
from edgegastro.errors import ModelError
from edgegastro.networks.base import PictureNetwork
from edgegastro.networks.encoder import NormalisingEncoder, create_timm_model

CONTRAST_FLOOR = 8  # grey levels; without it, the noise of bare glass would look like tissue
COLOUR_FEATURES = 6
HEAD_WIDTH, FAMILIARITY_WIDTH, DROPOUT = 384, 64, 0.2


class TextureEncoder(NormalisingEncoder):
    """From a patch to the mean and spread of each channel of some stages of a timm MobileNet.

    Each colour is first brought to one mean and contrast, which takes out most of what differs
    between slides. The patch's own means and spreads come last, in `COLOUR_FEATURES` channels.
    """

    def __init__(self, name: str, size: Size, stages: range, *, pretrained: bool) -> None:
        super().__init__((0, 0, 0), (1 / 255,) * 3)
        whole = create_timm_model(name, size, pretrained)
        if not hasattr(whole, "conv_stem") or not 0 <= stages[0] <= stages[-1] < len(whole.blocks):
            raise ModelError(f"{name} is no MobileNet or EfficientNet with stage {stages[-1]}")
        self.stem = nn.Sequential(whole.conv_stem, whole.bn1)
        self.blocks, self.stages = whole.blocks[: stages.stop], stages
        with torch.no_grad():
            self.width = self.eval()(torch.zeros(1, *size[::-1], 3, dtype=torch.uint8)).shape[1]
        self.train()

    def forward(self, pictures: Tensor) -> Tensor:
        """Compute N x `width` x 1 x 1 features."""
        colours = self.normalised(pictures)
        mean, spread = _mean_and_spread(colours)
        maps, features = self.stem((colours - mean) / (spread + CONTRAST_FLOOR)), []
        for index, stage in enumerate(self.blocks):
            maps = stage(maps)
            if index in self.stages:
                features += _mean_and_spread(maps)
        return torch.cat([*features, mean / 64, spread / 16], dim=1)


class Texture(PictureNetwork):
    """A classifier with one hidden layer on the features of a `TextureEncoder`.

    `familiarity` is added to every logit. That changes no probability, and lets the mean logit tell
    how like the training data a patch is.
    """

    def __init__(
        self,
        encoder: str,
        input_size: Size,
        *,
        pretrained: bool,
        classes: int,
        first_stage: int = 2,
        last_stage: int = 5,
    ) -> None:
        super().__init__()
        if first_stage > last_stage:
            raise ModelError("first_stage must not be after last_stage")
        stages = range(first_stage, last_stage + 1)
        self.encoder = TextureEncoder(encoder, input_size, stages, pretrained=pretrained)
        textures = self.encoder.width - COLOUR_FEATURES
        self.head = nn.Sequential(
            nn.Dropout(DROPOUT), nn.Conv2d(textures, HEAD_WIDTH, 1), nn.ReLU()
        )
        self.classes = nn.Conv2d(HEAD_WIDTH, classes, 1)
        self.familiarity = nn.Sequential(
            nn.Conv2d(self.encoder.width, FAMILIARITY_WIDTH, 1),
            nn.ReLU(),
            nn.Conv2d(FAMILIARITY_WIDTH, 1, 1),
        )

    def forward(self, pictures: Tensor) -> Tensor:
        """Compute one logit for each class."""
        features = self.encoder(pictures)
        logits = self.classes(self.head(features[:, :-COLOUR_FEATURES]))
        return (logits + self.familiarity(features)).flatten(1)

    def explained_layers(self) -> dict[str, nn.Module]:
        """Name the encoder's last stage."""
        return {"backbone": self.encoder.blocks[-1]}


def _mean_and_spread(maps: Tensor) -> list[Tensor]:
    mean = maps.mean((2, 3), keepdim=True)
    centred = maps - mean
    return [mean, ((centred * centred).mean((2, 3), keepdim=True) + 1e-3).sqrt()]
