"""The small real-time segmenter: a pretrained encoder, a thin top-down decoder and a head."""

from collections.abc import Iterable
from typing import cast

import torch
from timm.models import EfficientNetFeatures, MobileNetV3Features
from torch import Tensor, nn

from edgegastro.base.aliases import Size
from edgegastro.errors import ModelError
from edgegastro.networks.base import PictureNetwork
from edgegastro.networks.blocks import conv_block, logit_head, upsample
from edgegastro.networks.encoder import Encoder
from edgegastro.networks.inverted_residuals import limit_expansion

# Coarsest first. Multiples of 16 fill CPU vectors and tensor cores.
WIDTHS = (128, 64, 32, 16)


class Context(nn.Module):
    """Adds what the whole picture shows to each place in the coarsest map."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.local = conv_block(inputs, outputs, 1)
        self.whole = nn.Conv2d(inputs, outputs, 1)
        self.mix = conv_block(outputs, outputs, 3)

    def forward(self, features: Tensor) -> Tensor:
        """Mix the local features with their mean over the whole map."""
        whole = self.whole(features.mean((2, 3), keepdim=True))
        return self.mix(self.local(features) + whole)


class UpStage(nn.Module):
    """A decoder stage, which doubles the map's size and adds the encoder's map of that size."""

    def __init__(self, inputs: int, skip: int, outputs: int) -> None:
        super().__init__()
        self.narrow = conv_block(inputs, outputs, 1)
        self.lateral = conv_block(skip, outputs, 1)
        self.mix = conv_block(outputs, outputs, 3)

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        """Enlarge `coarse`, add `skip`, and mix them."""
        return self.mix(upsample(self.narrow(coarse)) + self.lateral(skip))


class ClassHead(nn.Module):
    """Tells a lesion's class from the encoder's two deepest maps.

    The decoder ends in a few channels, which hold little but where the lesion is.
    """

    def __init__(self, deepest: int, skip: int, classes: int) -> None:
        super().__init__()
        self.stage = UpStage(deepest, skip, WIDTHS[1])
        self.logits = nn.Conv2d(WIDTHS[1], classes, 1)

    def forward(self, deepest: Tensor, skip: Tensor) -> Tensor:
        """Compute each class's logits at a quarter of the input's size."""
        return upsample(self.logits(self.stage(deepest, skip)), 4)


class Lite(PictureNetwork):
    """Gives logits at a quarter of the input's size.

    `hard_swish` puts that in place of the encoder's SiLU, which takes a third of OpenVINO's time.
    In an EfficientNet or MobileNet encoder, `max_depth` keeps only so many blocks in each stage,
    and `max_expansion` only so many hidden channels for each input channel of a block.
    """

    def __init__(
        self,
        encoder: str,
        input_size: Size,
        *,
        pretrained: bool,
        classes: int = 1,
        hard_swish: bool = False,
        max_depth: int = 0,
        max_expansion: int = 0,
    ) -> None:
        super().__init__()
        self.encoder = Encoder(encoder, input_size, pretrained=pretrained)
        for name, layer in list(self.encoder.named_modules()):
            if hard_swish and isinstance(layer, nn.SiLU):
                self.encoder.set_submodule(name, nn.Hardswish())
        can_shrink = isinstance(self.encoder.features, EfficientNetFeatures | MobileNetV3Features)
        if (max_depth or max_expansion) and not can_shrink:
            raise ModelError(
                f"max_depth and max_expansion are for EfficientNets and MobileNets, not {encoder}"
            )
        if max_depth:
            for blocks in cast(Iterable[nn.Sequential], self.encoder.features.blocks):
                del blocks[max_depth:]
        if max_expansion:
            limit_expansion(self.encoder, max_expansion)
        deepest, *skips = reversed(self.encoder.channels)
        self.context = Context(deepest, WIDTHS[0])
        self.stages = nn.ModuleList(map(UpStage, WIDTHS, skips, WIDTHS[1:]))
        self.head = logit_head(WIDTHS[-1])
        self.class_head = ClassHead(deepest, skips[0], classes) if classes > 1 else None

    def forward(self, pictures: Tensor) -> Tensor:
        """Compute logits at a quarter of the input's size."""
        deepest, *skips = reversed(self.encoder(pictures))
        features = self.context(deepest)
        for stage, skip in zip(self.stages, skips, strict=True):
            features = stage(features, skip)
        if self.class_head is None:
            return self.head(features)
        return torch.cat([self.head(features), self.class_head(deepest, skips[0])], 1)

    def explained_layers(self) -> dict[str, nn.Module]:
        """Name the context block and the decoder's stages."""
        decoded = {f"decoder {index}": stage for index, stage in enumerate(self.stages, 1)}
        return {"context": self.context, **decoded}
