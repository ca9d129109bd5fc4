"""Fewer hidden channels in the inverted residual blocks of EfficientNets and MobileNets."""

import torch
from timm.models._efficientnet_blocks import InvertedResidual, SqueezeExcite
from torch import Tensor, nn

CHANNEL_STEP = 16  # multiples of it fill CPU vectors and tensor cores


def inverted_residuals(network: nn.Module) -> dict[str, InvertedResidual]:
    """List a network's inverted residual blocks by name, in the order that they run."""
    layers = network.named_modules()
    return {name: layer for name, layer in layers if isinstance(layer, InvertedResidual)}


def limit_expansion(network: nn.Module, max_expansion: int) -> None:
    """Leave each block at most so many hidden channels for each of its input channels."""
    for block in inverted_residuals(network).values():
        steps = max(1, block.conv_pw.in_channels * max_expansion // CHANNEL_STEP)
        keep_channels(block, torch.arange(min(steps * CHANNEL_STEP, block.conv_pw.out_channels)))


def keep_channels(block: InvertedResidual, kept: Tensor) -> None:
    """Remove all of a block's hidden channels but those with the indices `kept`."""
    writers, readers = [block.conv_pw, block.conv_dw], [block.conv_pwl]
    if isinstance(block.se, SqueezeExcite):
        writers.append(block.se.conv_expand)
        readers.append(block.se.conv_reduce)
    for layer in (*writers, block.bn1, block.bn2):
        for name, tensor in layer.state_dict(keep_vars=True).items():
            if tensor.ndim:  # a batch norm also counts its batches
                part = tensor.detach()[kept]
                setattr(layer, name, nn.Parameter(part) if tensor.requires_grad else part)
    for layer in writers:
        layer.out_channels = len(kept)
    for layer in readers:
        layer.weight, layer.in_channels = nn.Parameter(layer.weight.detach()[:, kept]), len(kept)
    block.conv_dw.in_channels = block.conv_dw.groups = len(kept)
    block.bn1.num_features = block.bn2.num_features = len(kept)
