"""Features of uint8 pictures. An encoder gives four maps, from 1/4 to 1/32 of the input."""

from typing import Any

import timm
import torch
from torch import Tensor, nn

from edgegastro.base.aliases import Size
from edgegastro.errors import ModelError, one_line
from edgegastro.networks.blocks import conv_block

UNET_WIDTHS = (48, 96, 192, 384, 768)


def create_timm_model(name: str, input_size: Size, pretrained: bool, **options: Any) -> Any:
    """Build a timm network for this input size, or raise a `ModelError` that says why not."""
    # This also refuses hf-hub: names, with which opening a run would go online.
    if ":" in name or not timm.is_model(name):
        raise ModelError(f"{name!r} is not a timm model; see timm.list_models()")
    if name.startswith("tf_"):
        options["pad_type"] = ""  # TensorFlow's lopsided padding would cost a copy of each map
    try:
        if getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
            options["img_size"] = input_size[::-1]
        return timm.create_model(name, pretrained, **options)
    except (OSError, RuntimeError, TypeError, AssertionError) as error:
        raise ModelError(f"cannot load the encoder {name}: {one_line(error)}") from error


class NormalisingEncoder(nn.Module):
    """The base of encoders, which take uint8 pictures and normalise them themselves."""

    channels: list[int]
    mean: Tensor
    gain: Tensor

    def __init__(self, mean: tuple[float, ...], spread: tuple[float, ...]) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(mean).view(1, 3, 1, 1))
        self.register_buffer("gain", 1 / (255 * torch.tensor(spread).view(1, 3, 1, 1)))

    def normalised(self, pictures: Tensor) -> Tensor:
        """Convert uint8 pictures to the channels-first floats that the encoder was trained on."""
        # The cast comes first: TensorRT cannot transpose uint8.
        return (pictures.to(self.mean.dtype).permute(0, 3, 1, 2) - self.mean) * self.gain


class Encoder(NormalisingEncoder):
    """A timm network that gives feature maps at four scales."""

    def __init__(self, name: str, input_size: Size, *, pretrained: bool) -> None:
        is_swin = name.startswith("swin")
        features = create_timm_model(
            name, input_size, pretrained, features_only=True, out_indices=(-4, -3, -2, -1)
        )
        if features.feature_info.reduction() != [4, 8, 16, 32]:
            raise ModelError(f"{name} has no feature maps at 1/4 to 1/32; choose another encoder")
        super().__init__(features.pretrained_cfg["mean"], features.pretrained_cfg["std"])
        self.features = features
        self.channels = features.feature_info.channels()
        # Swin's stages end without a norm, and their values differ a hundredfold in size.
        self.norms = nn.ModuleList(map(nn.LayerNorm, self.channels)) if is_swin else None

    def forward(self, pictures: Tensor) -> list[Tensor]:
        """Compute the maps at 1/4, 1/8, 1/16 and 1/32 of the input's size."""
        maps = self.features(self.normalised(pictures))
        if self.norms is None:
            return maps
        pairs = zip(self.norms, maps, strict=True)
        return [norm(tokens).permute(0, 3, 1, 2) for norm, tokens in pairs]


class TokenEncoder(NormalisingEncoder):
    """A plain vision Transformer from timm."""

    def __init__(self, name: str, input_size: Size, *, pretrained: bool) -> None:
        features = create_timm_model(name, input_size, pretrained, num_classes=0, patch_size=16)
        if type(features).__name__ != "VisionTransformer":
            raise ModelError(f"{name} is not a plain vision Transformer; choose another encoder")
        super().__init__(features.pretrained_cfg["mean"], features.pretrained_cfg["std"])
        depth = len(features.blocks)
        self.features, self.channels = features, [features.embed_dim] * 3
        self.tapped = [depth // 2 - 1, depth * 3 // 4 - 1, depth - 1]

    def forward(self, pictures: Tensor) -> list[Tensor]:
        """Compute three maps at 1/16 of the input's size, the deepest last."""
        return self.features.forward_intermediates(
            self.normalised(pictures), self.tapped, norm=True, intermediates_only=True
        )


class Backbone(NormalisingEncoder):
    """Any timm network up to its last map, whose channels, rows and columns are `shape`."""

    def __init__(self, name: str, input_size: Size, *, pretrained: bool) -> None:
        features = create_timm_model(name, input_size, pretrained, num_classes=0)
        super().__init__(features.pretrained_cfg["mean"], features.pretrained_cfg["std"])
        self.features, self.aspect = features, input_size[1] / input_size[0]
        with torch.enable_grad():
            last = self.eval()(torch.zeros(1, *input_size[::-1], 3, dtype=torch.uint8))
            last.sum().backward()
        # The layers after the last map would only take room, and DDP minds weights that idle.
        for part, layer in list(features.named_children()):
            gradients = [weight.grad for weight in layer.parameters()]
            if gradients and all(gradient is None for gradient in gradients):
                delattr(features, part)
        self.shape = last.shape[1:]
        self.train().zero_grad()

    def forward(self, pictures: Tensor) -> Tensor:
        """Compute the last map, channels first."""
        last = self.features.forward_features(self.normalised(pictures))
        if last.ndim == 3:  # a Transformer's tokens
            last = last[:, getattr(self.features, "num_prefix_tokens", 0) :]
            last = last.unflatten(1, (round((last.shape[1] * self.aspect) ** 0.5), -1))
        elif last.shape[1] == self.features.num_features:
            return last
        return last.permute(0, 3, 1, 2)


class UNetEncoder(NormalisingEncoder):
    """Five groups, each a pooling and two 3x3 convolutions. It has no pretrained weights."""

    def __init__(self) -> None:
        super().__init__(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
        self.channels = list(UNET_WIDTHS[1:])
        self.groups = nn.ModuleList(
            nn.Sequential(nn.MaxPool2d(2), conv_block(inputs, width), conv_block(width, width))
            for inputs, width in zip((3, *UNET_WIDTHS), UNET_WIDTHS, strict=False)
        )

    def forward(self, pictures: Tensor) -> list[Tensor]:
        """Compute the maps at 1/4, 1/8, 1/16 and 1/32 of the input's size."""
        maps = [self.normalised(pictures)]
        for group in self.groups:
            maps.append(group(maps[-1]))
        return maps[2:]
