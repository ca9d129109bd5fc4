import pytest
import torch

from edgegastro import InputError
from edgegastro.cuda.kernels import compile_source
from edgegastro.cuda.window_attention import launch_window_attention
from edgegastro.networks.window_attention import attend_on_gpu
from tests.support.attention import SHAPES, assert_close, attention_case
from tests.support.emulator import KernelFault, guarded

SMALL = (2, 14, 21, 2)


@pytest.mark.parametrize("shift", [(0, 0), (3, 3)])
@pytest.mark.parametrize("shape", SHAPES)
def test_it_matches_timm(device, shape, shift):
    qkv, bias, expected = attention_case(shape, shift)
    assert_close(attend_on_gpu(qkv.to(device), bias.to(device), shift), expected)


@pytest.mark.parametrize(("shift", "gain"), [((0, 3), 1), ((6, 1), 1), ((3, 3), 200)])
def test_any_shift_and_products_far_past_the_range_of_fp16(device, shift, gain):
    qkv, bias, expected = attention_case(SMALL, shift, gain)
    assert_close(attend_on_gpu(qkv.to(device), bias.to(device), shift), expected)


@pytest.mark.parametrize(
    ("qkv", "bias", "shift"),
    [
        ((1, 8, 7, 96), (1, 169), (0, 0)),
        ((1, 7, 7, 192), (1, 169), (0, 0)),
        ((1, 7, 7, 96), (1, 225), (0, 0)),
        ((1, 7, 7, 96), (1, 169), (7, 0)),
        ((0, 7, 7, 96), (1, 169), (0, 0)),
        ((49, 96), (1, 169), (0, 0)),
    ],
)
def test_other_shapes_are_refused(qkv, bias, shift):
    with pytest.raises(InputError, match="takes qkv"):
        launch_window_attention([0, 0, 0], qkv, bias, shift, 0)


@pytest.mark.parametrize("architecture", ["sm75", "sm87", "sm121"])
@pytest.mark.parametrize("file", ["window_attention.cuh", "frame_input.cuh"])
def test_nvrtc_compiles_it(file, architecture):
    assert compile_source(file, architecture).startswith(b"\x7fELF")


def run_between_guards(driver):
    """In both orders of threads, against a guard page after the buffers and before them."""
    qkv, bias, expected = attention_case(SMALL, (3, 3))
    for driver.backwards in (False, True):
        tensors = [
            torch.frombuffer(guarded(one.nbytes, driver.backwards), dtype=torch.half)
            for one in (qkv, bias, expected.half())
        ]
        tensors[0][:], tensors[1][:] = qkv.ravel(), bias.ravel()
        addresses = [tensor.data_ptr() for tensor in tensors]
        launch_window_attention(addresses, qkv.shape, bias.shape, (3, 3), 0)
        assert_close(tensors[2].view(expected.shape), expected)


def test_it_stays_in_bounds_and_in_any_order_of_threads(stand_in, device):
    run_between_guards(stand_in)


@pytest.mark.parametrize(
    ("right", "wrong", "failure"),
    [
        ("kWindow + shift_x", "kWindow + shift_x - 1", AssertionError),
        ("2 * (y(token) >= height) +", "", AssertionError),
        ("query_place - key_places[key]", "168 - query_place + key_places[key]", AssertionError),
        ("  __syncthreads();", "", (AssertionError, KernelFault)),
        ("  __syncwarp();\n\n  // Two", "  // Two", AssertionError),
        ("(y(token) >= height ? height : 0)", "0", KernelFault),
        ("at < kBiasSide * kBiasSide;", "at <= kBiasSide * kBiasSide;", KernelFault),
    ],
    ids=["shift", "mask", "bias", "barrier", "warp barrier", "overrun", "shared overrun"],
)
def test_the_emulation_catches_a_planted_fault(stand_in, device, right, wrong, failure):
    def plant(source):
        assert right in source or pytest.fail("the kernel no longer has this line")
        return source.replace(right, wrong)

    stand_in.edit = plant
    with pytest.raises(failure):
        run_between_guards(stand_in)
