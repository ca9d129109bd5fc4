"""One picture through `dual-branch` on the CPU, against eager PyTorch.

No weights ship with it, and random ones cost the same time.
"""

from functools import partial

import onnxruntime
import torch

from benchmarks.timing import milliseconds_each
from edgegastro.backends import open_backend
from edgegastro.base.parallel import usable_cores
from edgegastro.imaging.synthetic import render_mucosa
from edgegastro.models.bundle import write_bundle
from edgegastro.models.manifest import STRETCHED, Manifest, Variant
from edgegastro.models.references import TOLERANCES, make_references
from edgegastro.networks import build_network, run_network
from edgegastro.training.recipe import load_recipe
from edgegastro_export.attention import portable
from edgegastro_export.graph import to_onnx

PICTURES = 4  # in each round


def write_ungated_bundle(folder, network, recipe):
    """Write the FP32 graph that `export` writes. Random weights could not pass its gates."""
    described = partial(
        Manifest,
        name=recipe.name,
        task="segmentation",
        classes=[recipe.class_name],
        input_size=recipe.input_size,
        preprocessing=STRETCHED,
        bears_bfloat16=True,
        variants={"fp32": Variant("model.onnx", TOLERANCES["fp32"])},
    )
    references, files = make_references(partial(run_network, network), described())
    files["model.onnx"] = portable(to_onnx(network, recipe.input_size)).SerializeToString()
    return write_bundle(folder, described(references=references), files)


def test_side_by_side(side_by_side, note, tmp_path):
    torch.manual_seed(0)
    torch.set_num_threads(usable_cores())
    recipe = load_recipe("dual-branch")
    network = build_network(recipe.network, recipe.input_size).eval()
    bundle = write_ungated_bundle(tmp_path, network, recipe)
    picture = render_mucosa(recipe.input_size, [(0.5, 0.5, 0.2)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = usable_cores()
    session = onnxruntime.InferenceSession(bundle.read_variant("fp32"), options)

    def timed(infer):
        infer(picture)
        return milliseconds_each(lambda: len([infer(picture) for _ in range(PICTURES)]))

    with open_backend(bundle) as ours:
        note(f"ours is {ours}, on {usable_cores()} cores")
        contenders = {
            "PyTorch eager": partial(timed, partial(run_network, network)),
            "ONNX Runtime FP32": partial(
                timed, lambda one: session.run(None, {"picture": one[None]})
            ),
            "ours": partial(timed, ours.infer),
        }
        side_by_side(contenders, [("PyTorch eager", "ours"), ("ONNX Runtime FP32", "ours")])
