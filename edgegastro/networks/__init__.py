"""The PyTorch networks, shared by training, export and the PyTorch back end."""

from collections.abc import Callable
from functools import partial

import safetensors.torch
import torch
from torch import nn

from edgegastro.aliases import Array, Size
from edgegastro.bundle import TORCH_VARIANT, Bundle
from edgegastro.errors import ModelError
from edgegastro.manifest import Network
from edgegastro.networks.base import SegmentationNetwork
from edgegastro.networks.dual_branch import DualBranch, SingleBranch
from edgegastro.networks.lite import Lite

ARCHITECTURES: dict[str, Callable[..., SegmentationNetwork]] = {
    "lite": Lite,
    "dual-branch": partial(DualBranch, dfa=True),
    "fusion": partial(DualBranch, dfa=False),
    "swin": partial(SingleBranch, swin=True, dfa=False),
    "swin-dfa": partial(SingleBranch, swin=True, dfa=True),
    "unet": partial(SingleBranch, swin=False, dfa=False),
    "unet-dfa": partial(SingleBranch, swin=False, dfa=True),
}


def build_network(
    network: Network, input_size: Size, *, pretrained: bool = False
) -> SegmentationNetwork:
    if network.architecture not in ARCHITECTURES:
        raise ModelError(
            f"unknown architecture {network.architecture!r}; choose from {', '.join(ARCHITECTURES)}"
        )
    return ARCHITECTURES[network.architecture](network.encoder, input_size, pretrained=pretrained)


def load_network(run: Bundle) -> SegmentationNetwork:
    """A run's best network, on the CPU and ready for inference."""
    if not run.is_run:
        raise ModelError(f"{run.folder} is an exported bundle; PyTorch needs a training run")
    network = build_network(run.manifest.network, run.manifest.input_size)
    network.load_state_dict(safetensors.torch.load(run.read_variant(TORCH_VARIANT)))
    return network.eval()


def run_network(network: nn.Module, picture: Array) -> Array:
    """One picture's logits, computed wherever the network's weights are."""
    with torch.inference_mode():
        batch = torch.tensor(picture[None], device=next(network.parameters()).device)
        return network(batch).squeeze().float().cpu().numpy()
