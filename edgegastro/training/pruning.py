"""Pruning a trained network to fewer hidden channels, so that it computes nearly what it did.

Hidden channels are strongly correlated. So those that stay can stand in for those that go, by least
squares, and training starts from a model that still works.
"""

from collections.abc import Iterable
from contextlib import ExitStack

import torch
from timm.models._efficientnet_blocks import InvertedResidual, SqueezeExcite
from torch import Tensor, nn

from edgegastro.networks.inverted_residuals import inverted_residuals, keep_channels

RIDGE = 1e-4  # of the mean variance; it keeps the fit finite where a channel is constant


class _ChannelStatistics:
    """A forward pre-hook that gathers the mean and the covariance of a layer's input channels."""

    def __init__(self, channels: int) -> None:
        self._count = 0
        self._sum = torch.zeros(channels, dtype=torch.float64)
        self._products = torch.zeros(channels, channels, dtype=torch.float64)

    def __call__(self, _: nn.Module, inputs: tuple[Tensor]) -> None:
        places = inputs[0].permute(0, 2, 3, 1).flatten(0, 2).double()
        self._count += len(places)
        self._sum += places.sum(0)
        self._products += places.T @ places

    def mean(self) -> Tensor:
        return self._sum / self._count

    def covariance(self) -> Tensor:
        covariance = self._products / self._count - torch.outer(self.mean(), self.mean())
        ridge = RIDGE * covariance.diagonal().mean() + 1e-12
        return covariance + ridge * torch.eye(len(covariance))


@torch.no_grad()
def prune_like(network: nn.Module, narrower: nn.Module, batches: Iterable[Tensor]) -> None:
    """Prune each block of `network` to the hidden channels that it has in `narrower`.

    Args:
        network: The trained network, which is changed in place.
        narrower: A network whose blocks have the same names. Only its widths are used.
        batches: Training pictures, on which the channels are chosen. They are read only if a block
            is to be pruned.
    """
    blocks = inverted_residuals(network)
    widths = {
        blocks[name]: block.conv_pw.out_channels
        for name, block in inverted_residuals(narrower).items()
        if name in blocks and block.conv_pw.out_channels < blocks[name].conv_pw.out_channels
    }
    if not widths:
        return
    statistics = {
        layer: _ChannelStatistics(block.conv_pw.out_channels)
        for block in widths
        for layer in (block.se, block.conv_pwl)
    }
    with ExitStack() as hooks:
        for layer, hook in statistics.items():
            hooks.enter_context(layer.register_forward_pre_hook(hook))
        for batch in batches:
            network.eval()(batch)
    for block, width in widths.items():
        _prune_block(block, width, statistics[block.se], statistics[block.conv_pwl])


def _prune_block(
    block: InvertedResidual, width: int, ungated: _ChannelStatistics, gated: _ChannelStatistics
) -> None:
    norm = block.bn3
    scale = norm.weight / (norm.running_var + norm.eps).sqrt()
    kept = _choose_channels(scale[:, None] * block.conv_pwl.weight.flatten(1), gated, width)
    norm.running_mean -= _refit(block.conv_pwl, gated, kept)
    if isinstance(block.se, SqueezeExcite):
        block.se.conv_reduce.get_parameter("bias").add_(_refit(block.se.conv_reduce, ungated, kept))
    keep_channels(block, kept)


def _choose_channels(weight: Tensor, inputs: _ChannelStatistics, count: int) -> Tensor:
    """Pick one channel at a time: that which explains the most of the output still unexplained."""
    covariance = inputs.covariance()
    with_output = weight.double() @ covariance
    is_kept = torch.zeros(len(covariance), dtype=torch.bool)
    for _ in range(count):
        explained = with_output.square().sum(0) / covariance.diagonal()
        best = int(explained.masked_fill(is_kept, -1).argmax())
        is_kept[best] = True
        slopes = covariance[best] / covariance[best, best]
        with_output -= torch.outer(with_output[:, best], slopes)
        covariance -= torch.outer(covariance[:, best], slopes)
    return is_kept.nonzero()[:, 0]


def _refit(convolution: nn.Conv2d, inputs: _ChannelStatistics, kept: Tensor) -> Tensor:
    """Fit a 1x1 convolution's weights to the kept channels. Returns the bias that it now lacks."""
    weight, covariance = convolution.weight.flatten(1).double(), inputs.covariance()
    fitted = torch.linalg.solve(covariance[kept][:, kept], covariance[kept] @ weight.T).T
    convolution.weight[:, kept, 0, 0] = fitted.float()
    return (weight @ inputs.mean() - fitted @ inputs.mean()[kept]).float()
