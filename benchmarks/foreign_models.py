"""ONNX files that stand for other makers' models, and annotated folders to score them on."""

import shutil

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from edgegastro.backends.fp32_graph import to_fp32
from edgegastro.models.bundle import open_bundle

SIDE = 512
LESION_CLASSES = "neoplastic", "non-neoplastic"  # those of NeoPolyp


def write_segmenter(path, classes, extra_megabytes=0):
    """Wrap `polyp-fast` to give a map for each class at the input's size, as a U-Net does.

    Its marks are those of a trained model. The first two lesion classes divide the picture between
    them, and further ones never win. The extra weights are read on each run, and change nothing.
    """
    bundle = open_bundle("polyp-fast")
    model = onnx.load_from_string(
        to_fp32(bundle.read_variant(bundle.first_precision("fp32", "fp16")))
    )
    graph, (width, height) = model.graph, bundle.manifest.input_size
    slope = np.linspace(-2, 2, SIDE, dtype=np.float32)
    offsets = np.full((classes, 1, SIDE), -4, np.float32)
    offsets[:3, 0] = 0 * slope, np.minimum(slope, 0), np.minimum(-slope, 0)
    constants = {
        "small": np.array([1, 3, height, width]),
        "large": np.array([1, 1, SIDE, SIDE]),
        "gains": np.float32(np.arange(classes) > 0).reshape(-1, 1, 1),
        "offsets": offsets,
        "levels": np.float32(255),
        "ballast": np.zeros((SIDE, 1 + extra_megabytes * 10**6 // (4 * SIDE)), np.float32),
    }
    graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in constants.items())
    before = [
        helper.make_node("Resize", ["image", "", "", "small"], ["shrunk"], mode="linear"),
        helper.make_node("Mul", ["shrunk", "levels"], ["scaled"]),
        helper.make_node("Transpose", ["scaled"], ["picture"], perm=[0, 2, 3, 1]),
    ]
    after = [
        helper.make_node("Resize", ["logits", "", "", "large"], ["odds"], mode="linear"),
        helper.make_node("Einsum", ["odds"], ["row"], equation="bcyx->bx"),
        helper.make_node("MatMul", ["row", "ballast"], ["zeros"]),
        helper.make_node("ReduceSum", ["zeros"], ["zero"]),
        helper.make_node("Add", ["offsets", "zero"], ["shifts"]),
        helper.make_node("Mul", ["odds", "gains"], ["spread"]),
        helper.make_node("Add", ["spread", "shifts"], ["maps"]),
    ]
    whole = helper.make_graph(
        [*before, *graph.node, *after],
        "segmenter",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, SIDE, SIDE])],
        [helper.make_tensor_value_info("maps", TensorProto.FLOAT, [1, classes, SIDE, SIDE])],
        graph.initializer,
    )
    graph.CopyFrom(whole)
    names = ["background", *LESION_CLASSES, *(f"kind {number}" for number in range(3, classes))]
    helper.set_model_props(model, {"names": str(names), "mean": "0", "std": "1"})
    onnx.save(model, path)
    return path


def write_dataset(data, folder, count, zoom=1):
    """Copy NeoPolyp's first training images and masks, perhaps enlarged."""
    for kind, resampling in (("images", Image.BICUBIC), ("masks", Image.NEAREST)):
        (folder / kind).mkdir(parents=True)
        for path in sorted((data / "neopolyp/train" / kind).iterdir())[:count]:
            with Image.open(path) as image:
                size = round(zoom * image.width), round(zoom * image.height)
                image.resize(size, resampling).save(folder / kind / path.name, quality=90)
    shutil.copy(data / "neopolyp/labelmap.txt", folder)
    return folder
