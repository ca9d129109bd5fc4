import copy

import pytest
import torch

from edgegastro import ModelError
from edgegastro.models.manifest import Network
from edgegastro.networks import build_network, load_network
from edgegastro.networks.inverted_residuals import inverted_residuals, limit_expansion
from edgegastro.training.pruning import prune_like

ENCODER = "tf_efficientnet_b0"


def lite(encoder=ENCODER, **options):
    return build_network(Network("lite", encoder, options), (64, 64)).eval()


def widths(network):
    return [block.conv_pw.out_channels for block in inverted_residuals(network).values()]


def test_max_expansion_limits_the_hidden_channels():
    network = lite(max_depth=1, max_expansion=3)
    assert widths(network) == [48, 64, 112, 240, 336, 576]
    assert network(torch.zeros(1, 64, 64, 3, dtype=torch.uint8)).shape == (1, 1, 16, 16)
    assert widths(lite(max_depth=1, max_expansion=9)) == widths(lite(max_depth=1))
    with pytest.raises(ModelError, match="EfficientNets and MobileNets"):
        lite("resnet18", max_expansion=2)


@pytest.mark.parametrize("seed", range(3))
@torch.no_grad()
def test_channels_that_repeat_others_are_pruned_without_loss(seed):
    torch.manual_seed(seed)
    block = inverted_residuals(lite(max_depth=2))["encoder.features.blocks.1.1"]
    twins = torch.randperm(144) % 64
    for layer in (block.conv_pw, block.conv_dw, block.se.conv_expand, block.bn1, block.bn2):
        for weight in layer.parameters():
            weight.copy_(torch.randn_like(weight)[twins] / 2)
    narrower = copy.deepcopy(block)
    limit_expansion(narrower, 3)
    seen, unseen = torch.randn(2, 8, 24, 16, 16)
    wanted = block(unseen)
    prune_like(block, narrower, [seen])
    assert widths(block) == [64]
    assert (block(unseen) - wanted).norm() < 0.02 * wanted.norm()
    assert (narrower(unseen) - wanted).norm() > 0.3 * wanted.norm()


def test_no_picture_is_read_where_nothing_is_pruned(trained):
    network, batches = load_network(trained), iter(["a batch"])
    prune_like(network, load_network(trained), batches)
    assert list(batches) == ["a batch"]
