"""Swin blocks from timm, as the truth that each form of attention is held to."""

import onnx
import torch
from timm.models.swin_transformer import SwinTransformerBlock

from edgegastro.networks.window_attention import FusedBlock

STAGES = [(1, 56, 56, 3), (1, 28, 28, 6), (1, 14, 14, 12), (1, 7, 7, 24)]  # batch, H, W, heads
SHAPES = [*STAGES, (2, 14, 21, 2), (3, 28, 7, 1), (1, 7, 35, 5)]


def attention_case(shape, shift, gain=1.5):
    """FP16 qkv and bias, and timm's FP32 attention on them."""
    batch, height, width, heads = shape
    torch.manual_seed(0)
    block = SwinTransformerBlock(
        32 * heads, (height, width), heads, shift_size=shift, always_partition=True
    ).requires_grad_(False)
    table = block.attn.relative_position_bias_table
    table.copy_(torch.randn_like(table).half())
    block.attn.qkv.weight.normal_(0, gain / (32 * heads) ** 0.5)
    block.attn.qkv.register_forward_hook(lambda layer, given, qkv: qkv.half().float())
    block.attn.proj = torch.nn.Identity()
    tokens = torch.randn(batch, height, width, 32 * heads)
    return block.attn.qkv(tokens).half(), FusedBlock(block, None).bias.half(), block._attn(tokens)


def assert_close(result, expected):
    """Three FP16 roundings at the size of the largest value."""
    torch.testing.assert_close(result.float().cpu(), expected, rtol=0, atol=1.5e-3 * expected.max())


def one_node_model(qkv, bias, shift, as_float=False):
    helper, kind = onnx.helper, onnx.TensorProto.FLOAT if as_float else onnx.TensorProto.FLOAT16
    node = helper.make_node(
        "ShiftedWindowAttention", ["qkv", "bias"], ["out"], "one", domain="edgegastro", shift=shift
    )
    graph = helper.make_graph(
        [node],
        "attention",
        [helper.make_tensor_value_info("qkv", kind, qkv.shape)],
        [helper.make_tensor_value_info("out", kind, [*qkv.shape[:3], qkv.shape[3] // 3])],
        [onnx.numpy_helper.from_array((bias.float() if as_float else bias).numpy(), "bias")],
    )
    opsets = [helper.make_opsetid("", 19), helper.make_opsetid("edgegastro", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9)
